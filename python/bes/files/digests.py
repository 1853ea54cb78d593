"""The SHA-256 of local files. Those of large files are remembered, so that data is not read again at each submit."""
from __future__ import annotations

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..connection.discovery import user_folder
from ..connection.session import PIECE_BYTES
from ..errors import InputError

# A smaller file is read about as fast as its note in the cache.
CACHED_FROM_BYTES = 64 << 10
# A file that was changed this recently could change again without getting a new time.
SETTLED_NANOSECONDS = 2 * 10**9


class Stamp(NamedTuple):
    """Differs once a file has changed."""

    size: int
    modified: int
    changed: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


@contextlib.contextmanager
def reading(file: Path, stamp: Stamp) -> Iterator[BinaryIO]:
    """Fails unless the file is as `stamp` says, both before and after it is read."""
    try:
        require_unchanged(file, stamp)
        with open(file, "rb") as stream:
            yield stream
        require_unchanged(file, stamp)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from None


def require_unchanged(file: Path, stamp: Stamp) -> None:
    if Stamp.of(file.stat()) != stamp:
        raise InputError(f"{file} changed while it was being sent; submit again once nothing writes to it")


def digest_of(file: Path, stamp: Stamp) -> str:
    age = time.time_ns() - max(stamp.modified, stamp.changed)
    if stamp.size < CACHED_FROM_BYTES or age < SETTLED_NANOSECONDS:
        return _read_digest(file, stamp)

    # Each path has a note of its own, so processes need no lock, even on NFS. A torn note does not match.
    path_digest = hashlib.sha256(os.fsencode(file)).hexdigest()
    note = user_folder("XDG_CACHE_HOME", ".cache") / "bes/python-digests" / path_digest[:2] / path_digest[2:32]
    heading = " ".join(map(str, stamp))
    with contextlib.suppress(OSError, ValueError):
        if found := re.fullmatch(f"{heading} ([0-9a-f]{{64}})", note.read_text(encoding="ascii")):
            return found[1]
    digest = _read_digest(file, stamp)
    with contextlib.suppress(OSError):
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.write_text(f"{heading} {digest}", encoding="ascii")
    return digest


def _read_digest(file: Path, stamp: Stamp) -> str:
    digest = hashlib.sha256()
    with reading(file, stamp) as stream:
        while piece := stream.read(PIECE_BYTES):
            digest.update(piece)
    return digest.hexdigest()
