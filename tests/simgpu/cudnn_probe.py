"""Check the simulated GPU's rules against a real cuDNN.

Stand-alone, for Python 3.8 or later on x86-64 Linux. Exit status: 0 if no rule differs, 1 if one
does, 2 if the library cannot be probed.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import math
import struct
import subprocess
import sys
import tempfile
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

AGREES = "agrees"
DIFFERS = "differs"
STRICTER = "simulator is stricter"
NO_GPU = "not run: no GPU"

ACCEPTED = "accepted"
REFUSED = "refused"

# Values of cuDNN's enums.
FLOAT, DOUBLE, HALF = 0, 1, 2
LSTM, DOUBLE_BIAS, TRAINING, TIME_MAJOR = 2, 2, 1, 0

# Every probed batch has this many steps, and vectors of these sizes.
STEPS, INPUTS, UNITS = 3, 3, 5
PADDING_FILL = 7.0

VERSION = "version"
ERROR_PREFIX = "cudnn_probe: "
TIMEOUT_SECONDS = 300


class ProbeError(Exception):
    """The library cannot be probed at all."""


class NoAnswerError(Exception):
    """A child process crashed or hung."""


class CallError(Exception):
    """A CUDA or cuDNN call returned an error."""


def load_empty_library(soname: str) -> None:
    """Load a shared object that has a name and nothing else."""
    names = b"\0" + soname.encode() + b"\0"
    dynamic_at, symbols_at, names_at = 232, 296, 320
    size = names_at + len(names)
    image = b"".join(
        [
            b"\x7fELF\2\1\1".ljust(16, b"\0"),  # 64 bits, little-endian.
            struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0),  # ET_DYN
            struct.pack("<II6Q", 1, 6, 0, 0, 0, size, size, 4096),  # PT_LOAD
            struct.pack("<II6Q", 2, 6, *[dynamic_at] * 3, 64, 64, 8),  # PT_DYNAMIC
            struct.pack("<II6Q", 0x6474E551, 6, *[0] * 6),  # PT_GNU_STACK: not executable.
            struct.pack("<8Q", 14, 1, 5, names_at, 6, symbols_at, 0, 0),  # SONAME, STRTAB, SYMTAB
            bytes(24),  # The null symbol.
            names,
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, soname)
        path.write_bytes(image)
        ctypes.CDLL(str(path))


def stand_in_for_cublas() -> None:
    """Let cuDNN 8 load without cuBLAS, which it links but the host rules never call."""
    for soname in ("libcublas.so.11", "libcublasLt.so.11", "libcublas.so.12", "libcublasLt.so.12"):
        load_empty_library(soname)


class Cudnn:
    """A loaded libcudnn."""

    def __init__(self, path: str) -> None:
        try:
            self.library = ctypes.CDLL(str(Path(path).absolute()))
            self.library.cudnnGetErrorString.restype = ctypes.c_char_p
            number: int = self.library.cudnnGetVersion()
        except (OSError, AttributeError) as error:
            raise ProbeError(f"cannot load {path} as cuDNN: {error}") from error
        self.major, rest = divmod(number, 1000 if number < 10000 else 10000)
        self.version = f"{self.major}.{rest // 100}.{rest % 100}"

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            raise CallError(f"{function}: {self.library.cudnnGetErrorString(status).decode()}")

    def descriptor(self, kind: str) -> c_void_p:
        descriptor = c_void_p()
        self.call(f"cudnnCreate{kind}Descriptor", byref(descriptor))
        return descriptor

    def batch(
        self, lengths: Sequence[int], width: int, data_type: int = FLOAT, fill: bytes = bytes(8)
    ) -> c_void_p:
        batch = self.descriptor("RNNData")
        shape = (TIME_MAJOR, STEPS, len(lengths), width)
        self.call("cudnnSetRNNDataDescriptor", batch, data_type, *shape, ints(lengths), fill)
        return batch

    def state(self, layers: int, rows: int, units: int) -> c_void_p:
        state = self.descriptor("Tensor")
        shape, strides = ints([layers, rows, units]), ints([rows * units, units, 1])
        self.call("cudnnSetTensorNdDescriptor", state, FLOAT, 3, shape, strides)
        return state


class Gpu:
    """Device 0, through the CUDA driver."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.device = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            raise CallError(f"{function}: CUDA error {status}")

    def name(self) -> str:
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), self.device)
        return name.value.decode()

    def enter(self) -> None:
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)

    def upload(self, data: bytes) -> c_void_p:
        address = c_void_p()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(max(len(data), 1)))
        self.call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address

    def pattern(self, count: int) -> c_void_p:
        """Small floats, none of them zero."""
        return self.upload(struct.pack(f"{count}f", *(math.sin(i + 1) / 2 for i in range(count))))

    def download(self, address: c_void_p, count: int) -> list[float]:
        values = (c_float * count)()
        self.call("cuMemcpyDtoH_v2", values, address, c_size_t(4 * count))
        return list(values)


def ints(values: Sequence[int]) -> bytes:
    return struct.pack(f"{len(values)}i", *values)


class Lstm:
    """A float32 LSTM on the device."""

    def __init__(
        self,
        cudnn: Cudnn,
        *,
        layers: int = 1,
        directions: int = 1,
        outputs: int = UNITS,
        padded_io: bool = True,
        dropout: float = 0.0,
    ) -> None:
        self.cudnn, self.gpu, self.handle = cudnn, Gpu(), c_void_p()
        self.directions, self.outputs, self.dropout = directions, outputs, dropout
        self.pseudo_layers = layers * directions
        self.gpu.enter()
        cudnn.call("cudnnCreate", byref(self.handle))

        self.dropout_descriptor, self.states_bytes = cudnn.descriptor("Dropout"), c_size_t()
        cudnn.call("cudnnDropoutGetStatesSize", self.handle, byref(self.states_bytes))
        self.states = self.gpu.upload(bytes(self.states_bytes.value))
        self.seed(1)

        self.rnn, self.weight_bytes = cudnn.descriptor("RNN"), c_size_t()
        cudnn.call(
            "cudnnSetRNNDescriptor_v8",
            *(self.rnn, 0, LSTM, DOUBLE_BIAS, directions - 1, 0, FLOAT, FLOAT, 0),
            *(INPUTS, UNITS, outputs, layers, self.dropout_descriptor, int(padded_io)),
        )
        cudnn.call("cudnnGetRNNWeightSpaceSize", self.handle, self.rnn, byref(self.weight_bytes))
        self.weights = self.gpu.pattern(self.weight_bytes.value // 4)

    def seed(self, seed: int) -> None:
        self.cudnn.call(
            "cudnnSetDropoutDescriptor",
            *(self.dropout_descriptor, self.handle, c_float(self.dropout)),
            *(self.states, self.states_bytes, c_uint64(seed)),
        )

    def matrix_sizes(self, pseudo_layer: int) -> list[int]:
        inputs = INPUTS if pseudo_layer < self.directions else self.outputs * self.directions
        projection = [self.outputs * UNITS] if self.outputs != UNITS else []
        return [UNITS * inputs] * 4 + [UNITS * self.outputs] * 4 + projection

    def offsets(self, pseudo_layer: int, gate: int) -> tuple[int, int]:
        """Where a gate's matrix and bias lie, in elements."""
        matrix, bias = c_void_p(), c_void_p()
        self.cudnn.call(
            "cudnnGetRNNWeightParams",
            *(self.handle, self.rnn, pseudo_layer, self.weight_bytes, self.weights, gate),
            *(self.cudnn.descriptor("Tensor"), byref(matrix)),
            *(self.cudnn.descriptor("Tensor"), byref(bias)),
        )
        start = self.weights.value or 0
        return ((matrix.value or 0) - start) // 4, ((bias.value or 0) - start) // 4


class Run:
    """One training step of a unidirectional, unprojected `Lstm` on rows of the given lengths."""

    def __init__(self, net: Lstm, lengths: Sequence[int]) -> None:
        cudnn, gpu, rows = net.cudnn, net.gpu, len(lengths)
        self.net, self.rows, self.lengths = net, rows, gpu.upload(ints(lengths))
        self.x_batch = cudnn.batch(lengths, INPUTS)
        self.y_batch = cudnn.batch(lengths, UNITS, fill=struct.pack("f", PADDING_FILL))
        self.state = cudnn.state(net.pseudo_layers, rows, UNITS)
        self.x, self.dx = (gpu.pattern(STEPS * rows * INPUTS) for _ in range(2))
        self.y, self.dy = (gpu.pattern(STEPS * rows * UNITS) for _ in range(2))
        self.hx, self.hy = (gpu.pattern(net.pseudo_layers * rows * UNITS) for _ in range(2))
        self.d_weights = gpu.upload(bytes(net.weight_bytes.value))
        work, reserve = c_size_t(), c_size_t()
        cudnn.call(
            "cudnnGetRNNTempSpaceSizes",
            *(net.handle, net.rnn, TRAINING, self.x_batch, byref(work), byref(reserve)),
        )
        self.spaces = (
            work,
            gpu.upload(bytes(work.value)),
            reserve,
            gpu.upload(bytes(reserve.value)),
        )

    def launch(self, function: str, *arguments: object) -> None:
        self.net.cudnn.call(function, self.net.handle, self.net.rnn, *arguments, *self.spaces)
        self.net.gpu.call("cuCtxSynchronize")

    def forward(self) -> list[float]:
        self.launch(
            "cudnnRNNForward",
            *(TRAINING, self.lengths, self.x_batch, self.x, self.y_batch, self.y),
            *(self.state, self.hx, self.hy, self.state, None, None),
            *(self.net.weight_bytes, self.net.weights),
        )
        return self.net.gpu.download(self.y, STEPS * self.rows * UNITS)

    def backward(self) -> list[float]:
        net = self.net
        self.launch(
            "cudnnRNNBackwardData_v8",
            *(self.lengths, self.y_batch, self.y, self.dy, self.x_batch, self.dx),
            *(self.state, self.hx, None, None, self.state, None, None, None),
            *(net.weight_bytes, net.weights),
        )
        self.launch(
            "cudnnRNNBackwardWeights_v8",
            *(0, self.lengths, self.x_batch, self.x, self.state, self.hx, self.y_batch, self.y),
            *(net.weight_bytes, self.d_weights),
        )
        return net.gpu.download(self.dx, STEPS * self.rows * INPUTS)


class Finding(NamedTuple):
    verdict: str
    expected: str
    observed: str


def compare(expected: object, observed: object) -> Finding:
    return Finding(AGREES if expected == observed else DIFFERS, str(expected), str(observed))


def expect(expected: str, action: Callable[[], object]) -> Finding:
    """Judge a call that the simulator accepts or refuses."""
    try:
        action()
    except CallError as error:
        return Finding(AGREES if expected == REFUSED else DIFFERS, expected, f"{REFUSED}: {error}")
    return Finding(AGREES if expected == ACCEPTED else STRICTER, expected, ACCEPTED)


def zero_length(cudnn: Cudnn) -> Finding:
    return expect(REFUSED if cudnn.major == 7 else ACCEPTED, lambda: cudnn.batch([3, 0], INPUTS))


def negative_length(cudnn: Cudnn) -> Finding:
    return expect(REFUSED, lambda: cudnn.batch([3, -1], INPUTS))


def length_above_maximum(cudnn: Cudnn) -> Finding:
    return expect(REFUSED, lambda: cudnn.batch([3, STEPS + 1], INPUTS))


def padding_fill_width(cudnn: Cudnn) -> Finding:
    """Count the bytes of paddingFill that come back from the descriptor."""
    given = bytes(range(1, 9))
    widths = []
    for data_type in (HALF, FLOAT, DOUBLE):
        batch, kept = cudnn.batch([STEPS], INPUTS, data_type, given), ctypes.create_string_buffer(8)
        unused = [byref(c_int()) for _ in range(5)]
        cudnn.call("cudnnGetRNNDataDescriptor", batch, *unused, 1, byref(c_int()), kept)
        widths.append(sum(a == b for a, b in zip(given, kept.raw)))
    return compare([2, 4, 8], widths)


def short_rows_without_padded_io(cudnn: Cudnn) -> Finding:
    net = Lstm(cudnn, padded_io=False)
    return expect(REFUSED, lambda: Run(net, [3, 2]).forward())


def forward_with_all_rows_empty(cudnn: Cudnn) -> Finding:
    net = Lstm(cudnn)
    return expect(REFUSED, lambda: Run(net, [0, 0]).forward())


def backward_with_an_empty_row(cudnn: Cudnn) -> Finding:
    run = Run(Lstm(cudnn), [3, 0])
    run.forward()
    return expect(REFUSED, run.backward)


def state_of_an_empty_row(cudnn: Cudnn) -> Finding:
    run = Run(Lstm(cudnn), [3, 0])
    run.forward()
    state = run.net.gpu.download(run.hy, 2 * UNITS)[UNITS:]
    verdict = AGREES if all(map(math.isnan, state)) else STRICTER
    return Finding(verdict, "unspecified (NaN)", str([round(value, 3) for value in state]))


def padding_fill_in_y(cudnn: Cudnn) -> Finding:
    return compare([PADDING_FILL] * UNITS, Run(Lstm(cudnn), [3, 2]).forward()[-UNITS:])


def dx_at_padded_steps(cudnn: Cudnn) -> Finding:
    run = Run(Lstm(cudnn), [3, 2])
    run.forward()
    return compare([0.0] * INPUTS, run.backward()[-INPUTS:])


def padded_inputs_are_ignored(cudnn: Cudnn) -> Finding:
    """NaN in the padding of x and dy must change no output and no gradient."""

    def step(padding: float) -> list[float]:
        run = Run(Lstm(cudnn), [3, 2])
        gpu = run.net.gpu
        for name, width in (("x", INPUTS), ("dy", UNITS)):
            values = gpu.download(getattr(run, name), STEPS * 2 * width)
            values[-width:] = [padding] * width
            setattr(run, name, gpu.upload(struct.pack(f"{len(values)}f", *values)))
        results = run.forward() + run.backward()
        return results + gpu.download(run.d_weights, run.net.weight_bytes.value // 4)

    same = [math.isclose(*pair, abs_tol=1e-5) for pair in zip(step(0.0), step(math.nan))]
    return compare("0 results change", f"{same.count(False)} results change")


def second_backward_pass(cudnn: Cudnn) -> Finding:
    """Whether one forward pass's reserve space serves two backward ones."""
    run = Run(Lstm(cudnn), [3, 3])
    run.forward()
    same = all(math.isclose(*pair, abs_tol=1e-5) for pair in zip(run.backward(), run.backward()))
    observed = "the same gradient" if same else "another gradient"
    return Finding(STRICTER if same else AGREES, "another gradient", observed)


def stacked_nets(cudnn: Cudnn) -> list[Lstm]:
    return [Lstm(cudnn, layers=2, directions=2, outputs=outputs) for outputs in (UNITS, 2)]


def weight_space_size(cudnn: Cudnn) -> Finding:
    nets = stacked_nets(cudnn)
    counts = [
        sum(sum(net.matrix_sizes(layer)) + 8 * UNITS for layer in range(net.pseudo_layers))
        for net in nets
    ]
    return compare(counts, [net.weight_bytes.value // 4 for net in nets])


def parameter_layout(cudnn: Cudnn) -> Finding:
    expected = "every layer's matrices, then all biases, with no gaps"
    for net in stacked_nets(cudnn):
        matrices, biases = [], []
        for layer in range(net.pseudo_layers):
            for gate, size in enumerate(net.matrix_sizes(layer)):
                matrix, bias = net.offsets(layer, gate)
                matrices.append((f"matrix {gate} of pseudo-layer {layer}", matrix, size))
                if gate < 8:
                    biases.append((f"bias {gate} of pseudo-layer {layer}", bias, UNITS))
        end = 0
        for name, offset, size in matrices + biases:
            if offset != end:
                return Finding(DIFFERS, expected, f"{name} is at {offset}, not {end}")
            end += size
    return Finding(AGREES, expected, expected)


def dropout_restarts_on_seeding(cudnn: Cudnn) -> Finding:
    net = Lstm(cudnn, layers=2, dropout=0.5)
    run = Run(net, [3, 3])
    first, second = run.forward(), run.forward()
    net.seed(1)
    observed = {"advances": second != first, "restarts": run.forward() == first}
    return compare({"advances": True, "restarts": True}, observed)


HOST_RULES = (zero_length, negative_length, length_above_maximum, padding_fill_width)
GPU_RULES = (
    short_rows_without_padded_io,
    forward_with_all_rows_empty,
    backward_with_an_empty_row,
    state_of_an_empty_row,
    padding_fill_in_y,
    dx_at_padded_steps,
    padded_inputs_are_ignored,
    second_backward_pass,
    weight_space_size,
    parameter_layout,
    dropout_restarts_on_seeding,
)
RULES = {rule.__name__: rule for rule in HOST_RULES + GPU_RULES}


def answer(path: str, question: str) -> object:
    """In a child process: give cuDNN's version, or a rule's finding."""
    if RULES.get(question) not in GPU_RULES:
        stand_in_for_cublas()
    cudnn = Cudnn(path)
    if question == VERSION:
        return cudnn.version
    try:
        return RULES[question](cudnn)
    except CallError as error:
        return Finding(DIFFERS, "the calls that set the rule up succeed", str(error))


def ask(path: str, question: str) -> Any:
    """cuDNN aborts if a library is missing, and a failed call can spoil the CUDA context."""
    command = [sys.executable, __file__, "--answer", question, "--", path]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswerError(f"no answer in {TIMEOUT_SECONDS} s") from error
    if child.returncode == 0:
        return json.loads(child.stdout.splitlines()[-1])
    last_words = " ".join((child.stderr + child.stdout).strip().splitlines()[-2:])
    if child.returncode == 2:
        raise ProbeError(last_words.replace(ERROR_PREFIX, ""))
    if "Could not load library" in last_words:
        raise ProbeError(f"cuDNN needs another library on LD_LIBRARY_PATH: {last_words}")
    raise NoAnswerError(f"exit status {child.returncode}: {last_words}")


def find_version(path: str) -> str:
    if not Path(path).is_file():
        raise ProbeError(f"{path} is not a file; give the path of libcudnn.so.N")
    try:
        return str(ask(path, VERSION))
    except NoAnswerError as error:
        raise ProbeError(f"cannot load {path} as cuDNN: {error}") from error


def run_rule(path: str, name: str) -> Finding:
    try:
        return Finding(*ask(path, name))
    except NoAnswerError as error:
        return Finding(DIFFERS, "an answer", str(error))


def find_device() -> str | None:
    try:
        return Gpu().name()
    except (OSError, CallError):
        return None


def probe(path: str, as_json: bool) -> int:
    version, device = find_version(path), find_device()
    rules = []
    for name, rule in RULES.items():
        on_host = rule in HOST_RULES
        if on_host or (device and int(version.split(".")[0]) >= 8):
            finding = run_rule(path, name)
        else:
            finding = Finding(NO_GPU, "", "the GPU rules need cuDNN 8 or later" if device else "")
        rules.append({"name": name, "where": "host" if on_host else "gpu", **finding._asdict()})

    if as_json:
        report = {"format": 1, "cudnn": version, "device": device, "rules": rules}
        print(json.dumps(report, indent=2))
    else:
        print(f"cuDNN {version}, device: {device or 'none'}")
        for row in rules:
            expected = f"expected {row['expected']}; " if row["verdict"] == DIFFERS else ""
            line = f"{row['name']:29} {row['where']:4} {row['verdict']:21} "
            print(f"{line}{expected}{row['observed']}".rstrip())
    return int(any(row["verdict"] == DIFFERS for row in rules))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", metavar="PATH_TO_LIBCUDNN")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--answer", choices=[VERSION, *RULES], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    try:
        if arguments.answer:
            print(json.dumps(answer(arguments.library, arguments.answer)))
            return 0
        return probe(arguments.library, arguments.json)
    except ProbeError as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
