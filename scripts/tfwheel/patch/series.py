"""Patch files: a DEP-3 header, then a unified diff."""

import re
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tfwheel import resources
from tfwheel.errors import PatchError
from tfwheel.files import read_edited_text, sha256_of

HEADER_REMEDY = "docs/patches.md shows the header that a patch needs."


@dataclass(frozen=True, kw_only=True)
class Patch:
    """One patch, with its header read. `text` is what a wheel stores."""

    name: str  # series/stem
    text: str
    subject: str
    reason: str
    bug: str | None
    applies_to: SpecifierSet
    # Where to put the file of the same name in overlay/, which several releases' patches share.
    overlay_file: str | None = None
    applied_upstream: tuple[Version, ...] = ()
    # In a port: each fix that cannot take effect, and on which of the port's releases.
    lacks: tuple[tuple[str, SpecifierSet], ...] = ()
    # In a port: fixes to a file that is not compiled there, which it brings about another way.
    carries: tuple[str, ...] = ()
    forwarded: str | None = None
    # It is from someone's patch set, and not from patches/.
    in_set: bool = False

    @property
    def is_fix(self) -> bool:
        """False for a port that only adapts our code, and so has nothing to send upstream."""
        return not self.name.startswith("ports/") or self.forwarded not in (None, "not-needed")

    @property
    def sha256(self) -> str:
        return sha256_of(self.text.encode())

    @property
    def files(self) -> list[str]:
        """Every path that it adds, changes or deletes."""
        found = re.findall(r"(?m)^diff --git a/(\S+) b/(\S+)$|^\+\+\+ b/([^\t\n]+)", self.text)
        return list(dict.fromkeys(name for names in found for name in names if name))

    @property
    def new_files(self) -> list[str]:
        marks = r"(?m)^diff --git a/\S+ b/(\S+)\nnew file |^--- /dev/null.*\n\+\+\+ b/([^\t\n]+)"
        return list(dict.fromkeys(map("".join, re.findall(marks, self.text))))

    @property
    def overlay_files(self) -> list[str]:
        """Where `overlay_file` goes, and the files beside it that it imports or includes."""
        if self.overlay_file is None:
            return []
        first = PurePosixPath(self.overlay_file)
        return [str(first.with_name(name)) for name in resources.with_imports(first.name)]

    def is_upstream_in(self, release: Version) -> bool:
        """The newest listed release holds for all later ones; the others for their own branch."""
        listed = self.applied_upstream
        return any(
            release >= first and (first == max(listed) or release.release[:2] == first.release[:2])
            for first in listed
        )

    def lacks_fix(self, name: str, release: str) -> bool:
        """Whether this port says that the fix `name` cannot take effect on `release`."""
        return any(fix == name and release in releases for fix, releases in self.lacks)

    def hunk_at(self, file: str, line: int) -> str:
        """Names the hunk of `file` that git reports by its first line."""
        section = self.text.partition(f"\n+++ b/{file}")[2].partition("\n+++ ")[0]
        hunks = re.finditer(r"^@@ -(\d+)\S* \S+ @@", section, re.MULTILINE)
        for number, hunk in enumerate(hunks, start=1):
            if int(hunk[1]) == line:
                return f"hunk {number} ({hunk[0]})"
        return f"the hunk at line {line}"


def load_patch(path: Path, series: str | None = None) -> Patch:
    """Named for `series`, or else its folder. Raises PatchError if its header is wrong."""
    return parse_patch(read_edited_text(path), path, series)


def parse_patch(text: str, path: Path, series: str | None = None) -> Patch:
    """`path` names the patch, and need not exist."""
    text = text.lstrip().removesuffix("\n") + "\n"
    header = HeaderParser().parsestr(re.split(r"^(?:---|diff )", text, flags=re.MULTILINE)[0])
    subject, _, reason = (header["Description"] or header["Subject"] or "").partition("\n")
    if not subject.strip():
        raise PatchError(f"{path} has no Description line.", HEADER_REMEDY)
    upstream = header["Applied-Upstream"] or ""
    lacks = re.findall(r"([^\s,()]+)\s*(?:\((.*?)\))?", header["Lacks"] or "")

    def releases(field: str, text: str) -> SpecifierSet:
        try:
            # To pip, ==2.14 is 2.14.0 alone, which nobody who writes it means.
            text = re.sub(r"^(?=\d)", "==", text.strip())
            return SpecifierSet(re.sub(r"([=!]= *\d+\.\d+) *(?=,|$)", r"\1.*", text))
        except InvalidSpecifier:
            problem = f"{path}: {field} {text!r} is not a version range."
            raise PatchError(problem, HEADER_REMEDY) from None

    paragraphs = re.split(r"^ \.$", reason, flags=re.MULTILINE)
    patch = Patch(
        name=f"{series or path.parent.name}/{path.stem}",
        text=text,
        subject=subject.strip(),
        reason="\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs),
        bug=header["Bug"] and header["Bug"].strip(),
        applies_to=releases("Applies-To", header["Applies-To"] or ""),
        overlay_file=header["Overlay-File"] and header["Overlay-File"].strip(),
        applied_upstream=tuple(map(Version, re.findall(r"\b\d+\.\d+\.\d+\b", upstream))),
        lacks=tuple((name, releases("Lacks", text)) for name, text in lacks),
        carries=tuple((header["Carries"] or "").replace(",", " ").split()),
        forwarded=header["Forwarded"] and header["Forwarded"].strip(),
    )
    if not patch.files:
        raise PatchError(f"{path} changes no file.", "Make it with `git diff`.")
    for file in filter(None, [*patch.files, patch.overlay_file]):
        if file.startswith("/") or ".." in file.split("/"):
            raise PatchError(f"{path} names {file}, which is outside the tree.")
    return patch


def patch_files_in(folder: Path) -> list[Path]:
    """At any depth, in the order of their own names. An editor's hidden copies are left out."""
    return sorted(
        (
            path
            for path in folder.rglob("*")
            if path.suffix.lower() in (".patch", ".diff") and not path.is_dir()
            if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        ),
        key=lambda path: (path.name, path),
    )


def load_series(folder: Path, release: str) -> list[Patch]:
    """The patches in `folder` that are meant for `release`, in the order of their names.

    A patch that differs between releases has the same name in a subfolder for each.
    """
    patches = [load_patch(path, folder.name) for path in patch_files_in(folder)]
    if not patches:
        raise PatchError(f"{folder} holds no patches.", "Point --patches at a copy of patches/.")
    return [patch for patch in patches if release in patch.applies_to]
