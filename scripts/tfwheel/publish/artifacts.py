"""The files to attach to a release, gathered in one folder."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from tfwheel.cache import Cache, exclusively
from tfwheel.files import atomic_file, partial_name, write_atomically
from tfwheel.manifest import read_dist_info
from tfwheel.pack.sbom import SBOM_PATH
from tfwheel.publish.gate import Release
from tfwheel.publish.landing import tested_on
from tfwheel.report import beside

SUMS = "SHA256SUMS"


def write_artifacts(release: Release, folder: Path, cache: Cache) -> None:
    """Several releases may share the folder. SHA256SUMS covers them all."""
    first = release.wheels[0].path
    files = {
        beside(first, ".intoto.json").name: json.dumps(provenance(release), indent=2).encode(),
        f"{release.manifest.project}-{release.manifest.version}.md": notes(release).encode(),
        beside(first, ".report.json").name: beside(first, ".report.json").read_bytes(),
        beside(first, ".junit.xml").name: release.report.junit(),
    }
    with exclusively(folder / ".lock", str(folder)):
        for leftover in folder.glob(".*.partial"):
            leftover.unlink()
        for wheel in release.wheels:
            _link_or_copy(wheel.path, folder / wheel.path.name)
            files[beside(wheel.path, ".cdx.json").name] = read_dist_info(wheel.path, SBOM_PATH)
        for name, content in files.items():
            write_atomically(folder / name, content)
        paths = sorted(path for path in folder.glob("[!.]*") if path.is_file())
        lines = [f"{cache.sha256(path)}  {path.name}\n" for path in paths if path.name != SUMS]
        write_atomically(folder / SUMS, "".join(lines).encode())


def _link_or_copy(source: Path, destination: Path) -> None:
    if destination.exists() and destination.samefile(source):
        return
    link = partial_name(destination)
    try:
        os.link(source, link)
        link.replace(destination)
    except OSError:
        with source.open("rb") as original, atomic_file(destination) as copy:
            shutil.copyfileobj(original, copy)


def provenance(release: Release) -> dict[str, Any]:
    """An in-toto statement of SLSA provenance. The release workflow signs it."""

    def resources(digests: dict[str, str]) -> list[dict[str, Any]]:
        return [{"name": name, "digest": {"sha256": digest}} for name, digest in digests.items()]

    manifest = release.manifest
    inputs = {pin.file: pin.sha256 for each in release.manifests for pin in each.inputs}
    inputs |= {f"patches/{patch.name}.patch": patch.sha256 for patch in release.patches}
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": resources({wheel.path.name: wheel.sha256 for wheel in release.wheels}),
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:tfwheel:build:1",
                "externalParameters": manifest.model_dump(include={"cuda", "cudnn", "version"}),
                "internalParameters": {"commands": manifest.commands},
                "resolvedDependencies": resources(inputs),
            },
            "runDetails": {"builder": {"id": "urn:tfwheel:builder"}},
        },
    }


def notes(release: Release) -> str:
    """The release's notes in Markdown, made from its patches' headers."""

    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>&#|~@])", r"\\\1", words)

    manifest, report = release.manifest, release.report
    lines = [
        f"# {manifest.project} {manifest.version}",
        f"For CUDA {manifest.cuda} and cuDNN {manifest.cudnn}. "
        f"Tested on {text(tested_on(report.device, report.device_name))}.",
        f"    pip install --extra-index-url YOUR_INDEX '{manifest.requirement}'",
    ]
    for patch in release.patches:
        lines += [f"## {text(patch.subject)}", text(patch.reason)]
        bug = f" Reported in {text(patch.bug)}" if patch.bug else ""
        untested = " It has no test." * (patch.name in report.untested)
        lines.append(f"Patch {text(patch.name)}: {patch.outcome}.{untested}{bug}")
    return "\n\n".join(filter(None, lines)) + "\n"
