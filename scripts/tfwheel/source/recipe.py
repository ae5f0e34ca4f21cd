"""The exact commands of a source build, after upstream's configure.py and ci/official/wheel.sh."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from tfwheel.errors import UsageError
from tfwheel.matrix import Target

WORK = "/work"
PIP_PACKAGE = "tensorflow/tools/pip_package:build_pip_package"
DEFAULT_ARCHS = "sm_60,sm_70,sm_75,compute_80"
# What the user's own CUDA provides, and auditwheel must not copy into the wheel.
NVIDIA_LIBRARIES = (
    "cuda",
    "cudart",
    "cudnn*",
    "cublas*",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "cupti",
    "nccl",
    "nv*",
)
_PROXY_SETTINGS = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


@dataclass(frozen=True)
class Step:
    """One command in the container, which has a network only if `online`."""

    title: str
    argv: tuple[str, ...]
    online: bool = False

    def container_options(self) -> list[str]:
        """The `docker run` options for this step, less its mounts."""
        # By name alone, so that a proxy's password stays out of the arguments.
        online = ["--network=host", *(f"--env={name}" for name in _PROXY_SETTINGS)]
        return ["--init", f"--workdir={WORK}/src", *(online if self.online else ["--network=none"])]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A source build's choices. Raises UsageError for one that cannot work."""

    target: Target
    archs: str = DEFAULT_ARCHS
    bazel_args: tuple[str, ...] = ()
    bazelrc: Path | None = None

    def __post_init__(self) -> None:
        # Ada and Hopper came with CUDA 11.8.
        known = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86}
        known |= {87, 89, 90} if self.target.stack.cuda == "11.8" else set()
        for arch in self.archs.split(","):
            match = re.fullmatch(r"(?:sm_|compute_)(\d\d)", arch)
            if not match or int(match[1]) not in known:
                raise UsageError(
                    f"CUDA {self.target.stack.cuda} cannot compile for {arch!r}.",
                    f"Give ARCHS as sm_NN or compute_NN, with commas. NN: {sorted(known)}.",
                )
        if any(re.search(r"://[^/]*@|_header\b", argument) for argument in self.bazel_args):
            remedy = "Put that option in a file, and name the file with BAZELRC."
            raise UsageError("BAZEL_ARGS holds credentials, which would be logged.", remedy)

    @property
    def base_image(self) -> str:
        images = self.target.matrix.from_source.images
        return os.environ.get("TFWHEEL_CUDA_IMAGE") or images[self.target.stack.cuda]

    @property
    def own_bazel(self) -> Path | None:
        """A Bazel on this machine, for where bazelisk cannot download the pinned one."""
        path = os.environ.get("TFWHEEL_BAZEL")
        return Path(path).absolute() if path else None

    def environment(self) -> dict[str, str]:
        """With an answer to each of configure.py's questions."""
        stack, bazel = self.target.stack, self.target.matrix.from_source.bazel
        pinned = {"USE_BAZEL_VERSION": bazel.version, "BAZELISK_VERIFY_SHA256": bazel.sha256}
        return {
            "HOME": f"{WORK}/home",
            "USER": "tfwheel",
            "TMPDIR": f"{WORK}/tmp",
            "PATH": "/tools:/opt/python/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin",
            **({"USE_BAZEL_VERSION": str(self.own_bazel)} if self.own_bazel else pinned),
            "PYTHON_BIN_PATH": "/opt/python/bin/python",
            "USE_DEFAULT_PYTHON_LIB_PATH": "1",
            "TF_PYTHON_VERSION": self.target.python,
            "TF_NEED_CUDA": "1",
            "TF_NEED_ROCM": "0",
            "TF_NEED_TENSORRT": "0",
            "TF_CUDA_VERSION": stack.cuda,
            "TF_CUDNN_VERSION": "8",
            "TF_CUDA_PATHS": "/usr/local/cuda,/opt/cudnn",
            "TF_CUDA_COMPUTE_CAPABILITIES": self.archs,
            "TF_CUDA_CLANG": "0",
            "GCC_HOST_COMPILER_PATH": "/usr/bin/gcc",
            "CC_OPT_FLAGS": "-Wno-sign-compare",
            "TF_SET_ANDROID_WORKSPACE": "0",
            "TF_CONFIGURE_IOS": "0",
        }

    def bazel_build(self, *options: str) -> tuple[str, ...]:
        """The `bazel build` command for the pip package, with `options` added."""
        startup = ["--batch", f"--output_user_root={WORK}/output"]
        startup += ["--bazelrc=/tools/bazelrc"] if self.bazelrc else []
        shared = ["--config=cuda", "--config=avx_linux", "--config=release_base", "--curses=no"]
        shared += ["--show_progress_rate_limit=60", f"--disk_cache={WORK}/disk-cache"]
        return ("bazel", *startup, "build", *shared, *options, *self.bazel_args, f"//{PIP_PACKAGE}")

    def steps(self) -> list[Step]:
        """Every command, in order, from fetching Bazel to the repaired wheel."""
        remote = bool(self.bazelrc) or any(arg.startswith("--remote_") for arg in self.bazel_args)
        platform = self.target.matrix.from_source.platform
        repair = ["python", "-m", "auditwheel", "repair", f"--plat={platform}", "--only-plat"]
        repair += [f"--exclude=lib{name}.so*" for name in NVIDIA_LIBRARIES]
        repair += [f"--wheel-dir={WORK}/repaired"]
        package = f"bazel-bin/{PIP_PACKAGE.replace(':', '/')}"
        return [
            Step("Fetch Bazel", ("bazel", "--version"), online=True),
            Step("Configure", ("python", "configure.py")),
            # Unlike `bazel fetch`, this takes the build's options, and so fetches what they need.
            Step("Fetch the dependencies", self.bazel_build("--nobuild"), online=True),
            Step("Compile TensorFlow", self.bazel_build("--nofetch"), online=remote),
            Step("Make the pip package", (package, f"{WORK}/built")),
            Step("Repair it", ("sh", "-c", f"{shlex.join(repair)} {WORK}/built/*.whl")),
        ]

    def describe(self) -> str:
        """The whole build as a shell script to read, for DRY_RUN."""
        lines = [f"# In docker/source.Dockerfile's image, on {self.base_image}, in {WORK}/src:"]
        lines += [f"export {key}={shlex.quote(value)}" for key, value in self.environment().items()]
        for step in self.steps():
            network = "with the network" if step.online else "with no network"
            lines += [f"# {step.title}, {network}", shlex.join(step.argv)]
        return "\n".join(lines)
