"""Diffs as people have them, from `git diff`, `git format-patch` or `diff -u`."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from email.header import decode_header, make_header
from email.parser import HeaderParser
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from tfwheel.errors import PatchError

_NOTHING = "/dev/null"
_TOP_FOLDERS = ("tensorflow", "keras", "tf_keras", "third_party")
_NEXT_MAIL = re.compile(r"^(?=From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$)", re.MULTILINE)
_FIRST_DIFF = re.compile(r"^(?:diff -|Index: |--- .*\n\+\+\+ )", re.MULTILINE)
_SIGNATURE = re.compile(r"^-- \n(?!diff )\w.*\n(?:(?!@@ |diff ).*\n)*\Z", re.MULTILINE)
_FIELDS = ("Applies-To", "Bug")
REMAKE = "Make it again with `git diff`, `git format-patch` or `diff -urN`."


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    """One file's change. `old` is None for a new file, and `new` for a deleted one."""

    old: str | None
    new: str | None
    hunks: str
    is_text: bool = True

    @property
    def path(self) -> str:
        return self.new or self.old or ""

    @property
    def text(self) -> str:
        """As `git diff` writes it."""
        lines = [f"diff --git a/{self.old or self.new} b/{self.path}"]
        if not (self.old and self.new):
            lines.append(f"{'new' if self.new else 'deleted'} file mode 100644")
        elif self.old != self.new:
            lines += [f"rename from {self.old}", f"rename to {self.new}"]
        if self.hunks:
            lines.append(f"--- a/{self.old}" if self.old else f"--- {_NOTHING}")
            lines.append(f"+++ b/{self.new}" if self.new else f"+++ {_NOTHING}")
        return "\n".join([*lines, self.hunks])


@dataclass(frozen=True, kw_only=True)
class Diff:
    """One commit, or one plain diff."""

    # In DEP-3's form, with no author or date, so that each way of making it gives one wheel.
    header: str
    files: tuple[FileDiff, ...]

    def text(self, files: Sequence[FileDiff]) -> str:
        """A patch with this header that changes only `files`."""
        return f"{self.header}---\n{''.join(file.text for file in files)}"


def read_diffs(text: str, path: Path) -> list[Diff]:
    """One for each commit in `text`. Raises PatchError, naming `path`, if it is damaged."""
    mails = [mail for mail in _NEXT_MAIL.split(text) if mail.strip()]
    return [_read_diff(mail.removesuffix("\n") + "\n", path) for mail in mails]


def _read_diff(text: str, path: Path) -> Diff:
    if missing := re.search(r"^Only in (.+): (.+)$", text, re.MULTILINE):
        problem = f"{path} only mentions {missing[1]}/{missing[2]}, and does not hold it."
        raise PatchError(problem, "Give `diff` the option -N, or delete that line.")
    start = match.start() if (match := _FIRST_DIFF.search(text)) else len(text)
    body = _SIGNATURE.sub("", text[start:])
    try:
        files = PatchSet(body)
    except UnidiffParseError as error:
        raise PatchError(f"{path} is damaged: {str(error).strip()}.", REMAKE) from None
    # A hunk whose counts are too small ends early, and the rest of it would be lost.
    in_hunks = {line.diff_line_no for file in files for hunk in file for line in hunk}
    for number, line in enumerate(body.split("\n"), start=1):
        if number not in in_hunks and re.match(r"(?!--- |\+\+\+ )[-+]", line):
            raise PatchError(f"{path} is damaged: {line!r} is in no hunk.", REMAKE)
    diffs = tuple(_file_diff(file, path) for file in files)
    return Diff(header=_header(text[:start], path.stem), files=diffs)


def _file_diff(file: PatchedFile, patch: Path) -> FileDiff:
    old, new = (_in_repository(name, patch) for name in (file.source_file, file.target_file))
    if "\ncopy from " in str(file.patch_info):
        raise PatchError(f"{patch} copies a file to {new}.", "Make it again with --no-renames.")
    if "\nrename from " not in str(file.patch_info):
        # Two names for one file, as in `diff -u nn_ops.py.orig nn_ops.py`.
        names = [name for name in (new, old) if name != _NOTHING]
        names = [name for name in names if name.partition("/")[0] in _TOP_FOLDERS] or names
        old = new = names[-1] if names[0].startswith(names[-1]) else names[0]
    # Neither git's note on the @@ line nor blank lines after a hunk are part of it.
    hunks = "".join(re.sub(r"\A(@@.*?@@).*|(\n)\n+\Z", r"\1\2", str(hunk)) for hunk in file)
    # `diff -N` shows a missing file as an empty one. git tells them apart.
    is_plain = "diff --git " not in str(file.patch_info)
    is_added = file.source_file == _NOTHING or (is_plain and file.is_added_file)
    is_removed = file.target_file == _NOTHING or (is_plain and file.is_removed_file)
    is_text = not (file.is_binary_file or file.is_symlink or file.is_submodule)
    return FileDiff(
        old=None if is_added else old, new=None if is_removed else new, hunks=hunks, is_text=is_text
    )


def _in_repository(name: str, patch: Path) -> str:
    """`name` without a/ or b/, or whatever folder the user's copy was in."""
    if name == _NOTHING:
        return name
    parts = posixpath.normpath(name.rpartition("site-packages/")[2]).split("/")
    if re.match("[abciow]/", name) and "site-packages/" not in name:
        parts = name.split("/")[1:]
    else:
        parts = parts[next((i for i, part in enumerate(parts) if part in _TOP_FOLDERS), 0) :]
    while len(parts) > 2 and parts[0] == parts[1]:  # A checkout that is named for the package.
        parts = parts[1:]
    if not parts or not all(re.fullmatch(r"(?!\.\.$|\.git$)[\w.+@=-]+", part) for part in parts):
        remedy = "Give paths as in the repository, such as tensorflow/python/ops/nn_ops.py."
        raise PatchError(f"{patch} names {name!r}, which is outside the tree.", remedy)
    return "/".join(parts)


def _header(preamble: str, default_subject: str) -> str:
    preamble = re.split(r"(?m)^---$", preamble.lstrip())[0]
    fields = {name: re.search(rf"(?mi)^ *{name}:[ \t]*(.+)$", preamble) for name in _FIELDS}
    message = HeaderParser().parsestr(preamble)
    if message["Description"]:
        subject, _, reason = message["Description"].partition("\n")
        reason = re.sub(r"(?m)^ \.$", "", reason)
    elif message["Subject"]:
        subject = re.sub(r"^(\[[^]]*PATCH[^]]*\] *)+", "", _decoded(message["Subject"]))
        reason = str(message.get_payload())
    else:  # `git show`, or a bare diff with or without a few words above it.
        subject, _, reason = str(message.get_payload()).strip().partition("\n")
        if subject.startswith("commit "):
            subject, _, reason = reason.partition("\n\n")[2].strip().partition("\n")
    reason = re.sub(rf"(?mi)^ *({'|'.join(_FIELDS)}|[\w-]+-by):.*\n?", "", reason)
    paragraphs = [" ".join(text.split()) for text in re.split(r"\n\s*\n", reason) if text.strip()]
    lines = [f"Description: {' '.join(subject.split()) or default_subject}"]
    lines += [" " + "\n .\n ".join(paragraphs)] if paragraphs else []
    lines += [f"{name}: {match[1].strip()}" for name, match in fields.items() if match]
    return "\n".join([*lines, ""])


def _decoded(subject: str) -> str:
    """A mail's subject may be folded over lines, and encoded as RFC 2047 has it."""
    subject = " ".join(subject.split())
    try:
        return str(make_header(decode_header(subject))) if "=?" in subject else subject
    except (ValueError, LookupError):
        return subject
