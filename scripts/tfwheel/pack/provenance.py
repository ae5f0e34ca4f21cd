"""What a wheel says about its own changes: manifest, SBOM, patches, notice and licence."""

from collections.abc import Sequence

from tfwheel import resources
from tfwheel.files import read_edited_text
from tfwheel.manifest import MANIFEST_PATH, PATCHES_PATH, Manifest, PatchRecord
from tfwheel.matrix import Label, Pin
from tfwheel.pack.sbom import SBOM_PATH, sbom
from tfwheel.pack.wheel import Repack
from tfwheel.patch import Tree, patches_to_record


def describe_changes(
    repack: Repack,
    label: Label,
    *,
    digests: dict[str, str],
    trees: Sequence[Tree],
    inputs: Sequence[Pin],
    commands: tuple[tuple[str, ...], ...] = (),
) -> dict[str, bytes]:
    """Files for the .dist-info folder, by their names inside it."""
    patches = patches_to_record(trees)
    project = repack.original.project
    extra = "[and-cuda]" if b"Extra: and-cuda" in repack.official_dist_info["METADATA"] else ""
    manifest = Manifest(
        project=project,
        version=repack.version,
        requirement=f"{project}{extra}=={repack.version}",
        stack=label.stack,
        cuda=label.selector,
        cudnn=label.cudnn,
        inputs=tuple(dict.fromkeys(Pin(file=pin.file, sha256=pin.sha256) for pin in inputs)),
        patches=tuple(
            PatchRecord(
                name=patch.name,
                subject=patch.subject,
                reason=patch.reason,
                bug=patch.bug,
                outcome=outcome,
                sha256=patch.sha256,
            )
            for patch, outcome in patches
        ),
        commands=commands,
        files=tuple(Pin(file=name, sha256=digests[name]) for name in sorted(digests)),
    )
    return {
        MANIFEST_PATH: manifest.model_dump_json(indent=2).encode() + b"\n",
        "tfwheel/LICENSE": read_edited_text(resources.LICENSE).encode(),
        SBOM_PATH: sbom(manifest),
        "NOTICE": _notice(repack, manifest).encode(),
        **{f"{PATCHES_PATH}/{patch.name}.patch": patch.text.encode() for patch, _ in patches},
    }


def _notice(repack: Repack, manifest: Manifest) -> str:
    return "\n".join(
        [
            f"This is a modified copy of {repack.official.name}.",
            "It is not an official release, and its authors do not endorse it.",
            "The original and the changes are under the Apache License 2.0: see tfwheel/LICENSE.",
            "",
            "tfwheel changed the version and requirements, and changed or added these files:",
            *(f"  {pin.file}" for pin in manifest.files),
            "",
            "The changes to the source are in tfwheel/patches:",
            *(f"  {patch.name}: {patch.subject} ({patch.outcome})" for patch in manifest.patches),
            "",
        ]
    )
