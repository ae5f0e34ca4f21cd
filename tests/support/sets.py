"""Patch sets, as a user would write them."""

import difflib

from tfwheel.files import write_files


def diff_of(path, old, new):
    """`old` is None for a new file, and `new` for a deleted one."""
    names = [f"{side}/{path}" if text else "/dev/null" for side, text in (("a", old), ("b", new))]
    lines = [(text or "").splitlines(keepends=True) for text in (old, new)]
    return "".join(difflib.unified_diff(*lines, *names))


def edit_of(path, text, old, new):
    assert old in text
    return diff_of(path, text, text.replace(old, new, 1))


def make_set(folder, files):
    write_files(folder, {name: text.encode() for name, text in files.items()})
    return folder
