"""Whether this machine has a real GPU."""

import ctypes
from enum import StrEnum

from tfwheel.errors import VerifyError


class DeviceChoice(StrEnum):
    AUTO = "auto"
    GPU = "gpu"
    SIMULATED = "simulated"


def has_real_gpu() -> bool:
    """Whether a CUDA driver, other than our simulated one, shows a device."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    if hasattr(driver, "simgpu_call_count"):
        return False
    count = ctypes.c_int()
    found = driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    return found and count.value > 0


def use_real_gpu(choice: DeviceChoice) -> bool:
    """Raises VerifyError if a real GPU was asked for and there is none."""
    if choice is DeviceChoice.SIMULATED:
        return False
    found = has_real_gpu()
    if choice is DeviceChoice.GPU and not found:
        raise VerifyError(
            "DEVICE=gpu, but the CUDA driver shows no real GPU.",
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use DEVICE=simulated.",
        )
    return found
