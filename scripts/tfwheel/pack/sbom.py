"""A wheel's CycloneDX bill of materials, made from its manifest."""

import json
from typing import Any
from urllib.parse import quote

from tfwheel.manifest import Manifest, PatchRecord
from tfwheel.matrix import Pin

# Inside the wheel's .dist-info folder, as PEP 770 has it.
SBOM_PATH = "sboms/tfwheel.cdx.json"


def _package(project: str, version: str) -> dict[str, Any]:
    purl = f"pkg:pypi/{project}@{quote(version)}"
    licenses = [{"license": {"id": "Apache-2.0"}}]
    return {
        "type": "library",
        "name": project,
        "version": version,
        "purl": purl,
        "licenses": licenses,
    }


def _hashes(pin: Pin) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": pin.sha256}]


def _file(pin: Pin, scope: str) -> dict[str, Any]:
    return {"type": "file", "name": pin.file, "scope": scope, "hashes": _hashes(pin)}


def _patch(patch: PatchRecord) -> dict[str, Any]:
    issue = {"type": "defect", "id": patch.name, "name": patch.subject, "description": patch.reason}
    return {"type": "unofficial", "resolves": [issue]}


def sbom(manifest: Manifest) -> bytes:
    """With no date or serial number, so that the wheel's bytes stay the same."""
    original, *tools = manifest.inputs
    ancestor = _package(manifest.project, manifest.version.partition("+")[0])
    pedigree = {
        "ancestors": [ancestor | {"hashes": _hashes(original)}],
        "patches": [_patch(patch) for patch in manifest.patches if patch.outcome == "applied"],
        "notes": "What the original bundles is not listed here.",
    }
    components = [_file(pin, "required") for pin in manifest.files]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": _package(manifest.project, manifest.version) | {"pedigree": pedigree}
        },
        # "excluded" is CycloneDX's word for what is used to build and is not shipped.
        "components": components + [_file(pin, "excluded") for pin in tools],
    }
    return json.dumps(document, indent=2).encode() + b"\n"
