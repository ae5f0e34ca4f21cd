"""A record, inside a cache entry, of what it held when it was made."""

import json
import os
from pathlib import Path

from tfwheel.files import SEAL, sha256_of, write_atomically

# Larger entries are checked by their files' sizes alone, to keep an unchanged build quick.
MOST_HASHED_FILES, MOST_HASHED_BYTES = 200, 64 << 20


def seal(folder: Path) -> None:
    """Records the sizes of the files in `folder`, and their digests if they are few."""
    sizes = {}
    for parent, folders, names in os.walk(folder):
        # Python rewrites these.
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (Path(parent, name) for name in names if name != SEAL):
            sizes[path.relative_to(folder).as_posix()] = path.lstat().st_size
    is_small = len(sizes) <= MOST_HASHED_FILES and sum(sizes.values()) <= MOST_HASHED_BYTES
    hashed = [name for name in sizes if is_small and (folder / name).is_file()]
    record = {"sizes": sizes, "sha256": {name: sha256_of(folder / name) for name in hashed}}
    write_atomically(folder / SEAL, json.dumps(record).encode())


def is_sealed(folder: Path) -> bool:
    """Whether `folder` has a record, matching or not."""
    return (folder / SEAL).exists()


def damaged_file(folder: Path) -> str | None:
    """The name of a file that is no longer as it was sealed, if there is one."""
    name = SEAL
    try:
        record: dict[str, dict[str, object]] = json.loads((folder / SEAL).read_bytes())
        for name, size in record["sizes"].items():
            if os.lstat(f"{folder}/{name}").st_size != size:
                return name
        for name, digest in record["sha256"].items():
            if sha256_of(folder / name) != digest:
                return name
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return name
    return None
