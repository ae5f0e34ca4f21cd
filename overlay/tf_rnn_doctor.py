#!/usr/bin/env python3
# Added by tfwheel, under the Apache License 2.0.
"""Says why TensorFlow's cuDNN RNNs fail or are slow here, and what to do about it.

One file, for Python 3.8 or later, that works on stock TensorFlow too. A child process gathers the
facts, so that a crash in CUDA is one more fact.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import inspect
import json
import math
import os
import re
import runpy
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module, metadata
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable, ClassVar, Dict, Iterator, NamedTuple

Facts = Dict[str, Any]
Record = Callable[..., None]

GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"
LIBRARY = re.compile(
    r"(?:lib)?(nvcuda|cudart|cuda|cudnn|cublasLt|cublas|cufft|curand|cusolver|cusparse|nvJitLink)"
    r"(?:64)?(?:_\w+)?\.(?:so[.\d]*|dll)"
)
PIP_NAMES = {"cudart": "cuda-runtime", "cublasLt": "cublas", "nvJitLink": "nvjitlink"}
# By CUDA's major version.
OLDEST_DRIVER = {"10": "418.39", "11": "450.80", "12": "525.60"}
# 2.22 no longer records what it was compiled for.
ARCHITECTURES_SINCE_2_18 = ["sm_60", "sm_70", "sm_80", "sm_89", "compute_90"]
OTHER_ARCHITECTURE = "Install a wheel for another CUDA, or build one with FROM=source and ARCHS."
# The first cuDNN for each generation of GPU, by compute capability.
FIRST_CUDNN = {(8, 0): (8, 0), (9, 0): (8, 6), (10, 0): (9, 7)}
# What Blackwell and later GPUs need of CUDA's other libraries, and of TensorFlow's own PTX.
BLACKWELL, FIRST_CUDA_FOR_BLACKWELL = (10, 0), (12, 8)
HOPPER_ONLY_RELEASES = [(2, minor) for minor in range(16, 21)]
PTX_FIX = "gpu-code/0001-ptx-for-later-gpus"
TFWHEELS_SERIES = ("tensorflow/", "keras/", "tf_keras/", "ports/", "overlay/", "gpu-code/")


# Watching a script's layers, in the child.


class Route(NamedTuple):
    """How one call of a layer ran, why, and what would put it on cuDNN."""

    route: str
    reason: str
    remedy: str = ""


CUDNN, LOOP, EITHER = "cuDNN", "slow loop", "either"
ON_CUDNN = Route(CUDNN, "its options allow it")
# On a tensor: the layer whose padded steps it holds, if they differ between a CPU and a GPU.
PADDED_BY = "_tf_rnn_doctor_padded_by"
SAVERS = ("tensorflow.python.saved_model.save", "tensorflow.lite.", "keras.src.export.", "tf2onnx.")


def _package_of(layer: Any) -> str:
    """keras, tf_keras, or tensorflow where it bundles Keras."""
    base = next(kind for kind in reversed(type(layer).mro()) if kind.__name__ == "Layer")
    return str(base.__module__.partition(".")[0])


def _our_modules_in(package: str) -> list[Any]:
    names = [name for name in list(sys.modules) if name.startswith(f"{package}.")]
    return [sys.modules[name] for name in names if name.endswith(".cudnn_masking")]


def _option_against_cudnn(layer: Any) -> Route | None:
    cell = layer.cell

    def name(option: str) -> str:
        function = getattr(cell, option)
        return str(getattr(function, "__name__", type(function).__name__))

    # Each option's value, and the one that cuDNN needs.
    options = {
        "use_cudnn": (getattr(layer, "use_cudnn", "auto") and "auto", "auto"),
        "recurrent_dropout": (cell.recurrent_dropout, 0),
        "activation": (name("activation"), "tanh"),
        "recurrent_activation": (name("recurrent_activation"), "sigmoid"),
        "unroll": (bool(layer.unroll), False),
        "use_bias": (bool(cell.use_bias), True),
        "reset_after": (bool(getattr(cell, "reset_after", True)), True),
    }
    if getattr(sys.modules[_package_of(layer)], "__version__", "").startswith("3.3."):
        options["dropout"] = (cell.dropout, 0)
    wrong = {option: pair for option, pair in options.items() if pair[0] != pair[1]}
    given, needed = (", ".join(f"{k}={v[n]!r}" for k, v in wrong.items()) for n in (0, 1))
    return Route(LOOP, given, f"Pass {needed}, if the model allows it.") if wrong else None


def _mask_condition(package: str, is_keras_3: bool) -> Route | None:
    """What keeps a batch that is not right-padded off cuDNN. Stock Keras 3 refuses it instead."""
    ours = _our_modules_in(package)
    start = "a batch with empty rows, left padding or gaps"
    if not ours:
        name = "tf_keras" if package == "tf_keras" else "Keras"
        remedy = f"Install tfwheel's {name} wheel, or pad on the right."
        return None if is_keras_3 else Route(LOOP, f"{start}, on stock {name}", remedy)
    reason = getattr(ours[0], "_reason_not_to_compact", lambda: None)()
    remedy = "Remove that cause, or pad on the right."
    return Route(LOOP, f"{start}, while {reason}", remedy) if reason else None


def _is_right_padded(mask: Any) -> bool:
    return bool(mask.ndim == 2 and mask[:, :1].all() and (mask[:, :-1] >= mask[:, 1:]).all())


class LayerWatcher:
    """Sees each call of each Keras layer, and changes none of their results."""

    # Shared, because a script may use both Keras 3 and tf_keras.
    _routes: ClassVar[dict[int, tuple[Facts, Any, list[Route]]]] = {}
    _readers: ClassVar[dict[tuple[str, str], Facts]] = {}

    def __init__(self, tf: Any, keras: Any, record: Record) -> None:
        self._tf, self._layers, self._record = tf, keras.layers, record
        self._is_keras_3 = hasattr(keras, "ops")
        self._callbacks = import_module("tensorflow.python.framework.op_callbacks")

    def start(self) -> None:
        stock = self._layers.Layer.__call__

        @functools.wraps(stock)
        def watched(layer: Any, *positional: Any, **named: Any) -> Any:
            return self._watch(layer, lambda: stock(layer, *positional, **named), positional, named)

        vars(watched)["autograph_info__"] = None  # AutoGraph leaves it, and what it calls, alone.
        self._layers.Layer.__call__ = watched

    def _watch(self, layer: Any, call: Callable[[], Any], positional: Any, named: Facts) -> Any:
        inputs = self._tensors_in([*positional, *named.values()])
        if not inputs or self._is_only_building():
            return call()
        masks = [named.get("mask"), getattr(inputs[0], "_keras_mask", None)]
        mask = next(iter(self._tensors_in(masks)), None)
        source = next(filter(None, (getattr(each, PADDED_BY, None) for each in inputs)), None)
        is_recurrent = isinstance(layer, (self._layers.RNN, self._layers.Bidirectional))
        reads_padding = mask is None if is_recurrent else self._ignores_masks(layer)
        if source and reads_padding:
            found = {"name": layer.name, "kind": type(layer).__name__, "after": source}
            self._readers[layer.name, source] = found
            self._record(padding_readers=list(self._readers.values()))

        if self._cell_kind(layer):
            outputs, may_use_cudnn = self._watch_rnn(layer, call, inputs[0], mask)
            repeats_on_a_cpu = not (layer.zero_output_for_mask or layer.go_backwards)
            differs = may_use_cudnn and mask is not None and repeats_on_a_cpu
            source = layer.name if differs else None
        else:
            outputs = call()
            has_parts = len(list(layer._flatten_layers())) > 1
            is_opaque = has_parts and not isinstance(layer, self._layers.TimeDistributed)
            source = None if is_recurrent or reads_padding or is_opaque else source
        for output in self._tensors_in(outputs)[:1]:
            if source and getattr(output.shape, "rank", None) == 3:
                setattr(output, PADDED_BY, source)
        return outputs

    def _tensors_in(self, values: Any) -> list[Any]:
        """Keras 2's functional API calls layers on stand-ins, which are left out here."""
        kinds = (self._tf.Tensor, self._tf.RaggedTensor, import_module("numpy").ndarray)
        if isinstance(values, (list, tuple, dict)):
            parts = values.values() if isinstance(values, dict) else values
            return [tensor for part in parts for tensor in self._tensors_in(part)]
        if not isinstance(values, kinds) or type(values).__name__.endswith("KerasTensor"):
            return []
        # In 2.3 the stand-ins are tensors of one shared graph.
        graph = getattr(values, "graph", None)
        return [] if getattr(graph, "name", "") == "keras_graph" else [values]

    def _is_only_building(self) -> bool:
        """Keras traces layers to learn their shapes, and to save them."""
        if self._tf.executing_eagerly():
            return False
        graph = self._tf.compat.v1.get_default_graph()
        while graph.building_function:
            if re.search("scratch_graph|keras_graph", graph.name):
                return True
            graph = graph.outer_graph
        modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None)]
        return any(name.startswith(SAVERS) for name in modules)

    def _ignores_masks(self, layer: Any) -> bool:
        """A layer that holds others is judged by them."""
        function = layer.function if isinstance(layer, self._layers.Lambda) else layer.call
        with suppress(TypeError, ValueError):
            if any(name.endswith("mask") for name in inspect.signature(function).parameters):
                return False
        return not layer.supports_masking and len(list(layer._flatten_layers())) == 1

    def _cell_kind(self, layer: Any) -> str | None:
        cell = getattr(layer, "cell", None) if isinstance(layer, self._layers.RNN) else None
        names = [
            kind.__name__ for each in getattr(cell, "cells", [cell]) for kind in type(each).mro()
        ]
        return next((name[:-4] for name in names if name in ("LSTMCell", "GRUCell")), None)

    def _watch_rnn(
        self, layer: Any, call: Callable[[], Any], x: Any, mask: Any
    ) -> tuple[Any, bool]:
        ops: list[str] = []

        def note_op(op: Any, *_details: Any, **_more: Any) -> None:
            ops.append(os.fsdecode(op))

        self._callbacks.add_op_callback(note_op)
        try:
            outputs = call()
        finally:
            self._callbacks.remove_op_callback(note_op)
        has_cudnn = any(op.startswith("CudnnRNN") for op in ops)
        kind = self._cell_kind(layer)
        if isinstance(layer, (self._layers.LSTM, self._layers.GRU)):
            by_layer = _option_against_cudnn(layer)
        else:
            by_layer = Route(LOOP, f"it is an RNN of {kind}Cell", f"Use keras.layers.{kind}.")
        by_mask = None if mask is None else _mask_condition(_package_of(layer), self._is_keras_3)
        certain = by_layer or self._setting_against_cudnn(has_cudnn)
        if certain:
            self._note(layer, certain)
        elif not has_cudnn:
            is_ragged = isinstance(x, self._tf.RaggedTensor)
            cause = "its input is ragged" if is_ragged else "Keras declined this input or mask"
            remedy = "Give it a padded batch, and a mask of [rows, steps]."
            self._note(layer, by_mask or Route(LOOP, cause, remedy))
        elif by_mask and not self._tf.executing_eagerly():
            self._note_each_batch(layer, mask, by_mask)
        else:
            self._note(layer, ON_CUDNN)
        return outputs, by_layer is None

    def _setting_against_cudnn(self, has_cudnn: bool) -> Route | None:
        """Keras 2 traces cuDNN's op even where it will not run."""
        tf = self._tf
        if not tf.config.list_logical_devices("GPU"):
            return Route(LOOP, "there is no GPU", "See the other findings.")
        if has_cudnn and self._is_keras_3:
            return None
        if not tf.compat.v1.executing_eagerly_outside_functions():
            return Route(LOOP, "eager execution is off", "Remove disable_eager_execution().")
        control_flow = import_module("tensorflow.python.ops.control_flow_util")
        if control_flow.GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph()):
            return Route(LOOP, "jit_compile=True", "Pass jit_compile=False: XLA cannot call cuDNN.")
        scope = import_module("tensorflow.python.eager.context").context().device_name
        if not tf.executing_eagerly():
            scope = tf.constant(0).device or scope
        if "CPU" in scope and not self._is_keras_3:
            return Route(LOOP, "it is placed on the CPU", "Remove the tf.device scope.")
        return None

    def _note_each_batch(self, layer: Any, mask: Any, otherwise: Route) -> None:
        """Only Keras's own steps get the extra op. Any other graph might be exported."""
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
        if not callers & {"run_step", "one_step_on_data"}:
            self._note(layer, otherwise._replace(route=EITHER))
            return

        def note(mask: Any) -> None:
            self._note(layer, ON_CUDNN if _is_right_padded(mask) else otherwise)

        self._tf.numpy_function(note, [mask], [])

    def _note(self, layer: Any, route: Route) -> None:
        names = {"name": layer.name, "kind": self._cell_kind(layer)}
        # The layer is kept, so that no other gets its id.
        routes = self._routes.setdefault(id(layer), (names, layer, []))[2]
        if route not in routes:
            routes.append(route)
            self._record(
                layers=[self._summary(names, each) for names, _, each in self._routes.values()]
            )

    def _summary(self, names: Facts, routes: list[Route]) -> Facts:
        slowest = max(routes, key=lambda each: [CUDNN, EITHER, LOOP].index(each.route))
        rest = "; other calls ran on cuDNN" if ON_CUDNN in routes and slowest != ON_CUDNN else ""
        summary = slowest._replace(reason=slowest.reason + rest)
        return {**names, **summary._asdict()}


# Gathering facts, in the child.


def _loaded_paths() -> list[str]:
    if sys.platform == "win32":
        process, handles, size = ctypes.c_void_p(-1), (ctypes.c_void_p * 4096)(), ctypes.c_ulong()
        ctypes.windll.psapi.EnumProcessModules(
            process, handles, ctypes.sizeof(handles), ctypes.byref(size)
        )
        paths, name = [], ctypes.create_unicode_buffer(32768)
        for handle in filter(None, handles):
            ctypes.windll.kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), name, len(name))
            paths.append(name.value)
        return paths
    maps = Path("/proc/self/maps")
    return re.findall(r" (/.*)", maps.read_text(errors="replace")) if maps.exists() else []


def _version_of(path: str, kind: str) -> str | None:
    library, number = ctypes.CDLL(path), ctypes.c_int()
    whole = {"cuda": "cuDriverGetVersion", "nvcuda": "cuDriverGetVersion"}
    whole["cudart"] = "cudaRuntimeGetVersion"
    if kind in whole:
        failed = getattr(library, whole[kind])(ctypes.byref(number))
        return None if failed else f"{number.value // 1000}.{number.value % 1000 // 10}"
    parts = []
    for index in range(3):
        if getattr(library, f"{kind}GetProperty")(index, ctypes.byref(number)):
            return None
        parts.append(str(number.value))
    return ".".join(parts)


def _libraries() -> list[Facts]:
    found = []
    for path in dict.fromkeys(_loaded_paths()):
        match = LIBRARY.fullmatch(Path(path).name)
        if match:
            try:
                version = _version_of(path, match[1])
            except (OSError, AttributeError):
                version = Path(path).name.partition(".so.")[2] or None
            found.append({"name": match[0], "path": path, "version": version})
    return found


def _gpu_memory() -> Facts | None:
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    failed = (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    )
    return None if failed else {"free_mib": free.value >> 20, "total_mib": total.value >> 20}


def _other_cudnns(wanted: str) -> list[str]:
    folders = [Path(entry, "nvidia/cudnn/lib") for entry in sys.path]
    folders += map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    folders += map(Path, ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/cuda/lib64"])
    paths = [path for folder in folders for path in folder.glob("libcudnn.so.[0-9]")]
    return [str(path) for path in paths if path.suffix != f".{wanted}"]


def _libdevice(tf: Any, cuda: str) -> str | None:
    """Where TensorFlow will find it, looking in the same places."""
    flag = re.search(r"""cuda_data_dir=(["']?)(.+?)\1(\s|$)""", os.environ.get("XLA_FLAGS", ""))
    roots = [flag[2] if flag else "cuda_sdk_lib", f"/usr/local/cuda-{cuda}", "/usr/local/cuda"]
    if _numbers(tf.__version__) >= (2, 14):
        roots.append(str(Path(tf.__file__).resolve().parent.parent / "nvidia/cuda_nvcc"))
    if sys.platform == "win32":
        roots.append(os.environ.get("CUDA_PATH", "."))
    folders = [*(Path(root, "nvvm/libdevice") for root in roots), Path()]
    return next((str(path) for folder in folders for path in folder.glob("libdevice*.bc")), None)


def _installed_version(project: str) -> str | None:
    versions = [found.version for found in metadata.distributions(name=project)]
    return versions[0] if versions else None


def _after_import(package: str, action: Callable[[Any], None]) -> None:
    """Importing it now could change what a script does that does not use it."""

    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == package else None
        if spec is not None:
            run_module = spec.loader.exec_module

            def run_and_act(module: Any) -> None:
                run_module(module)
                action(module)

            spec.loader.exec_module = run_and_act
        return spec

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def _keras_facts(package: str) -> Facts:
    version = None if package == "tensorflow" else _installed_version(package)
    return {"version": version, "patched": bool(_our_modules_in(package)), "package": package}


def _added_patches(projects: list[str]) -> Iterator[str]:
    """Those that whoever built the wheels added to tfwheel's."""
    for project in projects:
        with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
            manifest = metadata.distribution(project).read_text("tfwheel/manifest.json")
            for patch in json.loads(manifest or "")["patches"]:
                if not patch["name"].startswith(TFWHEELS_SERIES):
                    yield patch["name"]


def _run_script(tf: Any, argv: list[str], record: Record) -> None:
    context = import_module("tensorflow.python.eager.context").context()
    set_growth = context.set_memory_growth

    def note_if_late(name: str, depth: int) -> None:
        if context._context_handle is not None:
            frame: Any = sys._getframe(depth)
            while frame.f_back and frame.f_globals["__name__"].startswith(("tensorflow", "os")):
                frame = frame.f_back
            record(late_growth=f"{name} at {frame.f_code.co_filename}, line {frame.f_lineno}")

    def watched(device: Any, enable: bool) -> None:
        if enable and not tf.config.experimental.get_memory_growth(device):
            note_if_late("set_memory_growth", 2)
        set_growth(device, enable)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        is_growth = event == "os.putenv" and os.fsdecode(arguments[0]) == GROWTH
        if is_growth and os.environ.get(GROWTH) != "true":
            note_if_late(GROWTH, 2)

    context.set_memory_growth = watched
    sys.addaudithook(audit)
    LayerWatcher(tf, tf.keras, record).start()
    if not tf.keras.layers.Layer.__module__.startswith("tf_keras."):
        _after_import("tf_keras", lambda module: LayerWatcher(tf, module, record).start())
    record(layers=[], padding_readers=[])
    sys.argv = argv
    sys.path.insert(0, str(Path(argv[0]).resolve().parent))
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit:
        pass
    except Exception as error:
        record(script_error=f"{type(error).__name__}: {error}")


def _tiny_lstm(tf: Any, lengths: list[int]) -> str | None:
    """What is wrong with a one-unit LSTM whose weights are all 0.1, if anything."""
    h = c = 0.0
    states = [h]
    for _ in range(2):
        z = 0.1 * h + 0.3
        gate = 1 / (1 + math.exp(-z))
        c = gate * (c + math.tanh(z))
        h = gate * math.tanh(c)
        states.append(h)
    try:
        with tf.device("/GPU:0"), tf.GradientTape() as tape:
            x = tf.constant(1.0, shape=[2, len(lengths), 1])
            zero, params = tf.constant(0.0, shape=[1, len(lengths), 1]), tf.constant([0.1] * 16)
            tape.watch(params)
            final = tf.raw_ops.CudnnRNNV3(
                input=x, input_h=zero, input_c=zero, params=params, sequence_lengths=lengths
            )[1]
        gradient = tape.gradient(final, params).numpy()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    found, expected = final.numpy().ravel().tolist(), [states[length] for length in lengths]
    if not all(abs(a - b) < 1e-2 for a, b in zip(found, expected)):
        return f"Its final states are {found}, not {expected}."
    return None if all(map(math.isfinite, gradient)) else "Its gradient is not finite."


def gather(script: list[str], record: Record) -> None:
    try:
        tf = import_module("tensorflow")
        keras_module = tf.keras.layers.LSTM.__module__
    except Exception as error:
        record(import_error=f"{type(error).__name__}: {error}")
        return
    build = dict(getattr(tf.sysconfig, "get_build_info", dict)())
    # 2.22 no longer records these, and releases before 2.3 did not yet.
    cuda, cudnn = ("12", "9") if _numbers(tf.__version__) >= (2, 18) else ("10.1", "7")
    architectures = ARCHITECTURES_SINCE_2_18 if cuda == "12" else []
    registry = import_module("tensorflow.python.framework.kernels")
    labels = [kernel.label for kernel in registry.get_registered_kernels_for_op("NoOp").kernel]
    patches = sorted(label[8:] for label in labels if label.startswith("tfwheel:"))
    record(
        tensorflow={
            "version": _installed_version("tensorflow") or tf.__version__,
            "path": str(Path(tf.__file__ or "").parent),
            "cuda": build.get("cuda_version", cuda),
            "built_with_cuda": tf.test.is_built_with_cuda(),
            "architectures": build.get("cuda_compute_capabilities", architectures),
        },
        keras=_keras_facts(keras_module.partition(".")[0]),
        ptxas=_installed_version("nvidia-cuda-nvcc-cu12"),
        patches=patches,
        # With no marker loaded, TensorFlow's manifest is not that of the code that runs.
        added_patches=list(_added_patches(["tensorflow"] * bool(patches) + ["keras", "tf_keras"])),
        other_cudnns=_other_cudnns(str(build.get("cudnn_version", cudnn))),
    )
    if script:
        _run_script(tf, script, record)
    if "tf_keras" in sys.modules:
        record(tf_keras=_keras_facts("tf_keras"))
    gpus = tf.config.experimental.list_physical_devices("GPU")
    details: Any = getattr(tf.config.experimental, "get_device_details", lambda gpu: {})
    record(gpus=[details(gpu).get("device_name", gpu.name) for gpu in gpus], libraries=_libraries())
    if gpus:
        capabilities = [details(gpu).get("compute_capability") for gpu in gpus]
        record(compute_capabilities=[f"{a}.{b}" for a, b in filter(None, capabilities)])
        record(libdevice=_libdevice(tf, build.get("cuda_version", cuda)))
        problem = _tiny_lstm(tf, [2, 1, 0] if patches else [2, 1])
        record(lstm=problem or "ok", memory_growth=os.environ.get(GROWTH) == "true")
        record(libraries=_libraries(), memory=_gpu_memory())
    record(finished=True)


def examine(script: list[str]) -> tuple[Facts, str]:
    """The child's facts, and TensorFlow's log."""
    facts: Facts = {"libraries": [], "patches": [], "gpus": [], "lstm": "not run"}
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=2"}
    with tempfile.TemporaryDirectory() as folder:
        channel = Path(folder, "facts")
        channel.touch()
        argv = [sys.executable, __file__, f"--gather-into={channel}", "--", *script]
        child = subprocess.run(argv, env=environment, capture_output=True, check=False)
        for line in channel.read_text().splitlines():
            facts.update(json.loads(line))
    log = child.stderr.decode(errors="replace")
    if not facts.pop("finished", False) and "import_error" not in facts:
        facts["crash"] = f"status {child.returncode}: {' '.join(log.strip().splitlines()[-2:])}"
    kernel_module = Path("/proc/driver/nvidia/version")
    release = kernel_module.exists() and re.search(r"\d+\.[\d.]+", kernel_module.read_text())
    facts["driver"] = {
        "release": release[0] if release else None,
        "cuda": _loaded_version(facts, r"libcuda\.|nvcuda"),
    }
    return facts, log


# Diagnosis, in the parent.


class Finding(NamedTuple):
    code: str
    cause: str
    remedy: str
    severity: str = "fault"


def _loaded_version(facts: Facts, name: str) -> str | None:
    versions = [entry["version"] for entry in facts["libraries"] if re.match(name, entry["name"])]
    return versions[0] if versions else None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version.partition("+")[0])))


def _cuda_of(facts: Facts) -> str:
    cuda = str(facts["tensorflow"]["cuda"])
    # Windows builds give 64_112 for 11.2.
    return re.sub(r"^64_(\d\d)(\d)$", r"\1.\2", cuda)


def _how_to_install(facts: Facts, kind: str) -> str:
    cuda = ".".join(_cuda_of(facts).split(".")[:2])
    major = cuda.partition(".")[0]
    # A sound one. Not by CUDA alone: with CUDA 12, the releases up to 2.17 still load cuDNN 8.
    cudnn = "7.6.5" if major == "10" else "8.9.*"
    if _numbers(facts["tensorflow"]["version"]) >= (2, 18):
        cudnn = "9.*"
    on_path = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
    if major != "10" and (kind == "cudnn" or _numbers(cuda) >= (11, 8)):
        pin = f"=={cudnn}" if kind == "cudnn" else ""
        command = f'pip install "nvidia-{PIP_NAMES.get(kind, kind)}-cu{major}{pin}"'
    else:
        package = f"cudnn={cudnn}" if kind == "cudnn" else f"cudatoolkit={cuda}"
        command = f"conda install -c conda-forge {package}"
    return f"Run `{command}`, and put the folder with that library first in {on_path}."


def _how_to_reinstall(tensorflow: str, extra: str = "") -> str:
    if "+cu" not in tensorflow:
        return "Run the command on your index's front page again, with --force-reinstall."
    options, pin = "" if extra else "--force-reinstall ", f"tensorflow{extra}=={tensorflow}"
    return f"Run `pip install {options}--extra-index-url YOUR_INDEX '{pin}'`."


def _check_installation(facts: Facts) -> Iterator[Finding]:
    tensorflow, keras = facts["tensorflow"]["version"], facts["keras"]["version"] or ""
    uses_tf_keras = facts["keras"].get("package") == "tf_keras"
    # These are meant to be installed beside stock TensorFlow.
    stands_alone = uses_tf_keras or keras.startswith(("2.10.", "3."))
    if not facts["patches"] and ("+cu" in tensorflow or ("+cu" in keras and not stands_alone)):
        cause = "Stock TensorFlow was installed over tfwheel's: no patched kernel is registered."
        remedy = "Uninstall tensorflow-gpu, tensorflow-cpu and tf-nightly if present."
        yield Finding("stock-tensorflow", cause, f"{remedy} {_how_to_reinstall(tensorflow)}")
        return
    if not facts["patches"]:
        cause = "This is stock TensorFlow, whose RNN kernels fail on empty rows."
        yield Finding("unpatched", cause, "On Linux, install tfwheel's wheel.", "warning")
        return
    if not facts["keras"]["patched"] and not uses_tf_keras:
        cause = "Stock Keras was installed over tfwheel's, so most masks do not run on cuDNN."
        yield Finding("stock-keras", cause, _how_to_reinstall(tensorflow))
    if "tf_keras" in facts and not facts["tf_keras"]["patched"]:
        cause = "The tf_keras in use is stock, so its layers run most masks on the slow loop."
        yield Finding("stock-tf-keras", cause, _how_to_reinstall(tensorflow, "[tf-keras]"))


def _check_devices(facts: Facts, log: str) -> Iterator[Finding]:
    if facts["gpus"]:
        return
    if not facts["tensorflow"]["built_with_cuda"]:
        remedy = "Uninstall it, and install a GPU build."
        yield Finding("no-gpu", "This TensorFlow was built without CUDA.", remedy)
        return
    failures = re.findall(r"Could not load dynamic library '(.+?)'; dlerror: ([^;\n]*)", log)
    missing = {name: why for name, why in failures if LIBRARY.fullmatch(name)}
    start = re.search(r"failed call to cuInit: (.*)", log)
    too_old = re.search(r"capability (\d+\.\d+)\. The minimum .* is (\d+\.\d+)", log)
    if too_old:
        cause = f"The GPU has compute capability {too_old[1]}. This TensorFlow needs {too_old[2]}."
        yield Finding("gpu-unsupported", cause, OTHER_ARCHITECTURE)
    elif facts["driver"]["cuda"] is None:
        oldest = OLDEST_DRIVER.get(_cuda_of(facts).partition(".")[0], "525.60")
        remedy = f"Install NVIDIA's driver, {oldest} or later. In Docker, pass `--gpus all`."
        yield Finding("no-driver", "No NVIDIA driver could be loaded.", remedy)
    elif start or not missing:
        cause = f"The driver shows no usable GPU: {start[1] if start else 'see `nvidia-smi`'}."
        remedy = "Check that `nvidia-smi` lists one. In Docker, pass `--gpus all`."
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            remedy = f"Unset CUDA_VISIBLE_DEVICES, now {os.environ['CUDA_VISIBLE_DEVICES']!r}."
        yield Finding("no-gpu", cause, remedy)
    else:
        for name, why in missing.items():
            kind = LIBRARY.findall(name)[0]
            code, cause = "missing-library", f"TensorFlow could not load {name}: {why}."
            if kind == "cudnn" and facts["other_cudnns"]:
                code = "cudnn-other-major"
                cause = f"TensorFlow needs {name}, and there is only {facts['other_cudnns'][0]}."
            yield Finding(code, cause, _how_to_install(facts, kind))


def _check_cudnn(facts: Facts, log: str) -> Iterator[Finding]:
    upgrade = _how_to_install(facts, "cudnn")
    loaded = _loaded_version(facts, r"libcudnn\.|cudnn64")
    mismatch = re.search(r"library: ([\d.]+\d) but source was compiled with: ([\d.]+\d)", log)
    if mismatch:
        same_major = _numbers(mismatch[1])[0] == _numbers(mismatch[2])[0]
        cause = f"cuDNN {mismatch[1]} is loaded. TensorFlow needs {mismatch[2]}, or a later"
        cause += " one with the same major version."
        yield Finding("cudnn-too-old" if same_major else "cudnn-other-major", cause, upgrade)
    elif loaded and (8, 1) <= _numbers(loaded) < (8, 9, 1):
        cause = f"cuDNN {loaded} corrupts masked batches, as do all from 8.1 to 8.9.0."
        cure = f"cuDNN 8.9 for CUDA {_cuda_of(facts).partition('.')[0]} is the cure."
        yield Finding("cudnn-corrupts", cause, f"{cure} {upgrade}")

    handle = re.search(r"Could not create cudnn handle: (.+)", log)
    memory = facts.get("memory")
    # TensorFlow has no name for cuDNN 9's 4004, a failed device allocation.
    if handle and (re.search("ALLOC|4004", handle[1]) or (memory and memory["free_mib"] < 1024)):
        left = f": {memory['free_mib']} of {memory['total_mib']} MiB is free" if memory else ""
        remedy = "Stop the other processes on this GPU; `nvidia-smi` lists them."
        if not facts.get("memory_growth"):
            remedy = f"Set {GROWTH}=true, so that TensorFlow does not take it all. {remedy}"
        yield Finding("no-memory", f"No GPU memory is left for cuDNN ({handle[1]}){left}.", remedy)
    elif not mismatch and facts["lstm"] not in ("ok", "not run"):
        remedy = f"Check that the libraries listed above come from one CUDA release. {upgrade}"
        yield Finding("lstm-failed", f"A tiny LSTM failed. {facts['lstm']}", remedy)


def _check_architecture(facts: Facts, capability: str) -> Iterator[Finding]:
    gpu, listed = _numbers(capability), facts["tensorflow"]["architectures"]
    # compute_80 stands for machine code and PTX, and sm_80 for machine code alone.
    built = {name: divmod(_numbers(name)[-1], 10) for name in listed if "_" in name}
    has_code = any(code[0] == gpu[0] and code <= gpu for code in built.values())
    has_ptx = any(name.startswith("compute") and code <= gpu for name, code in built.items())
    cause = f"This TensorFlow has no machine code for compute capability {capability}"
    if built and not has_code and not has_ptx:
        cause += f", only for {', '.join(built)}."
        yield Finding("gpu-unsupported", cause, OTHER_ARCHITECTURE)
    elif built and not has_code:
        cause += ", so the driver compiles it at first use. That can take 30 minutes."
        remedy = "Set CUDA_CACHE_MAXSIZE=4294967296, and keep the folder CUDA_CACHE_PATH names."
        yield Finding("gpu-compiles-ptx", cause, remedy, "warning")

    loaded = _loaded_version(facts, r"libcudnn\.|cudnn64") or ""
    cause = f"cuDNN {loaded} does not support compute capability {capability}."
    needed = max((cudnn for first, cudnn in FIRST_CUDNN.items() if gpu >= first), default=(0, 0))
    if loaded and _numbers(loaded) < needed:
        remedy = f"It needs cuDNN {'.'.join(map(str, needed))} or later, and a wheel that loads it."
        if _numbers(loaded)[0] == needed[0] == 9:
            remedy = (
                f'It needs cuDNN 9.{needed[1]}: `pip install "nvidia-cudnn-cu12>=9.{needed[1]}"`.'
            )
        yield Finding("cudnn-gpu-unsupported", cause, remedy)
    elif _numbers(loaded) >= (9, 11) and gpu < (7, 5):
        remedy = 'Run `pip install "nvidia-cudnn-cu12<9.11"`, the last for GPUs before Turing.'
        yield Finding("cudnn-gpu-unsupported", cause, remedy)


def _check_after_hopper(facts: Facts, capability: str) -> Iterator[Finding]:
    if _numbers(capability) < BLACKWELL:
        return
    release = _numbers(facts["tensorflow"]["version"])[:2]
    if release in HOPPER_ONLY_RELEASES and PTX_FIX not in facts["patches"]:
        cause = "This TensorFlow marks over a thousand kernels for Hopper alone, so on compute "
        cause += f"capability {capability} they fail with CUDA_ERROR_INVALID_PTX."
        remedy = "Install tfwheel's wheel of this release, or TensorFlow 2.21 or later."
        yield Finding("hopper-only-ptx", cause, remedy)
    loaded = {
        "nvidia-cublas-cu12": _loaded_version(facts, r"libcublas\."),
        "nvidia-cuda-nvcc-cu12": facts.get("ptxas"),
    }
    old = {
        name: version
        for name, version in loaded.items()
        if version and (12, 0) <= _numbers(version) < FIRST_CUDA_FOR_BLACKWELL
    }
    if old:
        found = " and ".join(f"{name} {version}" for name, version in old.items())
        cause = f"Compute capability {capability} came after {found}."
        wanted = " ".join(f'"{name}>=12.8"' for name in old)
        remedy = f"Run `pip install {wanted}`. pip may warn of TensorFlow's own pins."
        yield Finding("cuda-gpu-unsupported", cause, remedy, "warning")


def _check_libdevice(facts: Facts) -> Iterator[Finding]:
    # Nothing is compiled for the simulated GPU, unless it is asked to.
    compiles = facts["gpus"] != ["Simulated GPU"] or "SIMGPU_COMPILE_KERNELS" in os.environ
    if facts.get("libdevice", "not sought") or not compiles:
        return
    release, major = _numbers(facts["tensorflow"]["version"]), _numbers(_cuda_of(facts))[0]
    users = "Keras's optimizers and XLA need it" if release >= (2, 11) else "XLA needs it"
    remedy = f"Run `pip install nvidia-cuda-nvcc-cu{max(major, 11)}`"
    if release < (2, 14):
        remedy += ", and set XLA_FLAGS=--xla_gpu_cuda_data_dir= to its nvidia/cuda_nvcc folder"
    severity = "fault" if release >= (2, 11) else "warning"
    yield Finding("no-libdevice", f"CUDA's libdevice is missing. {users}.", f"{remedy}.", severity)


def _check_layers(facts: Facts) -> Iterator[Finding]:
    for layer in facts.get("layers", []) if facts["gpus"] else []:
        if layer["route"] != CUDNN:
            verb = "ran" if layer["route"] == LOOP else "may run"
            cause = f"{layer['kind']} {layer['name']!r} {verb} on the slow loop: {layer['reason']}."
            yield Finding("slow-loop", cause, layer["remedy"], "warning")
    for reader in facts.get("padding_readers", []):
        cause = (
            f"{reader['kind']} {reader['name']!r} ignores the mask, and reads the padded steps of "
            f"{reader['after']!r}. In a right-padded row those hold 0 on a GPU and the last output "
            "on a CPU, so the model answers differently on each."
        )
        remedy = f"Pass zero_output_for_mask=True to {reader['after']!r}. It gives 0 on both."
        yield Finding("padding-read", cause, remedy, "warning")


def diagnose(facts: Facts, log: str) -> Iterator[Finding]:
    if "import_error" in facts:
        cause = f"{sys.executable} cannot import TensorFlow. {facts['import_error']}"
        yield Finding("no-tensorflow", cause, "Run this with the Python that runs your model.")
    if "crash" in facts:
        remedy = "Check that the libraries listed above come from one CUDA release."
        yield Finding("crash", f"TensorFlow crashed with {facts['crash']}", remedy)
    if "tensorflow" not in facts:
        return
    yield from _check_installation(facts)
    if "crash" not in facts:
        yield from _check_devices(facts, log)
    yield from _check_cudnn(facts, log)
    for capability in dict.fromkeys(facts.get("compute_capabilities", [])):
        yield from _check_architecture(facts, capability)
        yield from _check_after_hopper(facts, capability)
    yield from _check_libdevice(facts)
    yield from _check_layers(facts)
    if "late_growth" in facts:
        cause = f"Memory growth is set after the GPU has started: {facts['late_growth']}."
        remedy = f"Move that line above the first tensor or layer, or export {GROWTH}=true."
        yield Finding("late-memory-growth", cause, remedy)
    elif "script_error" in facts:
        remedy = "Look the message up in tfwheel's troubleshooting page."
        yield Finding("script-failed", f"The script raised {facts['script_error']}", remedy)


def describe(facts: Facts, findings: list[Finding]) -> Iterator[str]:
    if "tensorflow" in facts:
        keras, driver, memory = facts["keras"], facts["driver"], facts.get("memory")
        state = "patched" if keras["patched"] else "stock"
        yield f"TensorFlow  {facts['tensorflow']['version']} in {facts['tensorflow']['path']}"
        package = "tf_keras " * (keras["package"] == "tf_keras")
        yield f"Keras       {package}{keras['version'] or 'bundled'}, {state}"
        yield f"Driver      {driver['release'] or '-'}, for CUDA {driver['cuda'] or '-'}"
        yield f"GPU         {', '.join(facts['gpus']) or 'none'}"
        if memory:
            yield f"GPU memory  {memory['free_mib']} of {memory['total_mib']} MiB left free"
        for entry in facts["libraries"]:
            yield f"Library     {entry['path']}, version {entry['version'] or 'unknown'}"
        for patch in [*facts["patches"], *facts.get("added_patches", [])] or ["none"]:
            yield f"Patch       {patch}"
        yield f"Tiny LSTM   {facts['lstm'] if facts['lstm'] in ('ok', 'not run') else 'failed'}"
    if facts.get("layers") == []:
        yield "Layer       The script ran no LSTM or GRU."
    for layer in facts.get("layers", []):
        route = "cuDNN, or the slow loop" if layer["route"] == EITHER else layer["route"]
        yield f"Layer       {layer['name']} ({layer['kind']}): {route}: {layer['reason']}"
    for finding in findings:
        yield f"\n{finding.severity.upper()}: {finding.cause}\n  {finding.remedy}"
    if not findings:
        yield "\nNo fault found."


def main() -> int:
    parser = argparse.ArgumentParser(prog="tf-rnn-doctor", description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--gather-into", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "script", nargs="*", help="your program and its arguments, to run first and watch"
    )
    options = parser.parse_args()
    if options.script and not Path(options.script[0]).is_file():
        parser.error(f"{options.script[0]} is not a file")
    if options.gather_into:
        if not getattr(sys.flags, "safe_path", False):
            del sys.path[0]  # This file's folder, which would hide PYTHONPATH.
        with options.gather_into.open("a") as channel:
            gather(options.script, lambda **new: print(json.dumps(new), file=channel, flush=True))
        return 0

    facts, log = examine(options.script)
    findings = list(diagnose(facts, log))
    if options.json:
        report = {"format": 1, **facts, "findings": [finding._asdict() for finding in findings]}
        print(json.dumps(report, indent=2))
    else:
        print("\n".join(describe(facts, findings)))
    return int(any(finding.severity == "fault" for finding in findings))


if __name__ == "__main__":
    sys.exit(main())
