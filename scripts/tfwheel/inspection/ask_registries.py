"""Loads a TensorFlow binary and prints what its registries hold.

Runs on the wheel's own Python, from 3.6 up, natively or under Wine.
"""

import ctypes
import os
import re
import sys


def _bytes_of(function: "ctypes._NamedFuncPointer", *arguments: object) -> bytes:
    function.restype = ctypes.POINTER(ctypes.c_size_t * 2)  # TF_Buffer: its data and length.
    data, length = function(*arguments).contents
    return ctypes.string_at(data, length)


def _names(message: bytes) -> "list[bytes]":
    """Field 1, the op's name, comes first in each OpDef and KernelDef."""
    pairs = re.findall(rb"\x0a([\x08-\x20])(CudnnRNN\w*)", message)
    return [name for length, name in pairs if ord(length) == len(name)]


def _say(key: str, value: object) -> None:
    print(f"\ntfwheel {key} {value}", flush=True)


def main(paths: "list[str]") -> None:
    """Loads the libraries at `paths`, and prints what their registries hold."""
    library, *_ = [ctypes.CDLL(path, getattr(os, "RTLD_GLOBAL", 0)) for path in paths]
    for name in ("TF_NewStatus", "TF_NewGraph", "TF_NewOperation"):
        getattr(library, name).restype = ctypes.c_void_p
    library.TF_Message.restype = ctypes.c_char_p
    status = ctypes.c_void_p(library.TF_NewStatus())

    ops = set(_names(_bytes_of(library.TF_GetAllOpList)))
    _say("ops", len(ops))
    if b"CudnnRNN" not in ops:
        node = library.TF_NewOperation(ctypes.c_void_p(library.TF_NewGraph()), b"CudnnRNN", b"rnn")
        library.TF_FinishOperation(ctypes.c_void_p(node), status)
        _say("message", library.TF_Message(status).decode().partition(" in binary")[0])
    if hasattr(library, "TF_GetAllRegisteredKernels"):
        kernels = _bytes_of(library.TF_GetAllRegisteredKernels, status)
        _say("kernels", len(re.findall(rb"CudnnRNN\w*\x12\x03GPU", kernels)))
    elif sys.platform == "win32":
        # Old releases can only log them. The caller counts the lines.
        library["?LogAllRegisteredKernels@tensorflow@@YAXXZ"]()
    else:
        library["_ZN10tensorflow23LogAllRegisteredKernelsEv"]()
    _say("done", 1)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
