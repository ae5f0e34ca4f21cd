"""The generated kernels' PTX, under NVIDIA's real assembler. No GPU is needed, or used."""

import mmap
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

PATCH = "gpu-code/0001-ptx-for-later-gpus"
LIBRARY = "libtensorflow_cc.so.2"
SAMPLE = 8
SLICES = 4


def mapped(path):
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)


def installed():
    return mapped(Path(tf.__file__).with_name(LIBRARY))


def official():
    environment = Path(os.environ["TFWHEEL_STOCK_PYTHON"]).parent.parent
    return mapped(next(environment.glob(f"lib/*/site-packages/tensorflow/{LIBRARY}")))


def text_at(library, place):
    """The PTX of the fat binary's entry at `place`."""
    import lz4.block

    header, _, packed = struct.unpack_from("<IQI", library, place + 4)
    (size,) = struct.unpack_from("<Q", library, place + 56)
    return lz4.block.decompress(library[place + header : place + header + packed], size)


def hopper_only_places(library):
    """Found from the mark itself, and not by walking the fat binaries as the build does."""
    places, mark = [], -1
    while (mark := library.find(b".target sm_90a", mark + 1)) >= 0:
        place = library.rfind(b"\x01\x00\x01\x01", max(mark - 400, 0), mark)
        if place >= 0:  # Else it is one of the compiler's own strings.
            places.append(place)
    assert len(places) > 1000
    return places


def refusal(text, architecture, folder):
    (folder / "kernel.ptx").write_bytes(text.rstrip(b"\0"))
    argv = [os.environ["TFWHEEL_PTXAS"], f"-arch={architecture}", "kernel.ptx", "-o", "kernel.o"]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    return f"ptxas refused it for {architecture}: {done.stderr}" if done.returncode else ""


@pytest.mark.fixes(PATCH, stock="ptxas refused every one.*sm_90a.*cannot be compiled")
@pytest.mark.parametrize("part", range(SLICES))
def test_the_kernels_assemble_for_hopper_and_for_blackwell(part, request, tmp_path):
    library, places = installed(), hopper_only_places(official())
    if not request.config.option.every_kernel:
        places = random.Random(0).sample(places, SAMPLE)
    texts = [text_at(library, place) for place in places[part::SLICES]]
    refusals = [refusal(text, "sm_120", tmp_path) for text in texts]
    assert not all(refusals), f"ptxas refused every one. {refusals[0]}"
    refusals += [refusal(text, "sm_90", tmp_path) for text in texts]
    assert list(filter(None, refusals)) == []


@pytest.mark.needs(PATCH)
def test_the_marks_are_the_only_bytes_that_differ():
    ours, stock = installed(), official()
    places, changed, step = hopper_only_places(stock), [], 1 << 26
    assert len(ours) == len(stock)
    left, right = (np.frombuffer(library, np.uint8) for library in (ours, stock))
    for start in range(0, len(left), step):
        changed += list(start + np.flatnonzero(left[start:][:step] != right[start:][:step]))
    assert len(changed) == len(places)
    assert {(stock[n - 13 : n + 1], ours[n]) for n in changed} == {(b".target sm_90a", ord(" "))}
    for place in places:
        before = text_at(stock, place)
        assert text_at(ours, place) == before.replace(b".target sm_90a", b".target sm_90 ", 1)
        assert not re.search(rb"wgmma|setmaxnreg", before)
