"""Reads the contents of a job's files."""
from __future__ import annotations

import base64
from collections import deque
from collections.abc import Iterable
from typing import BinaryIO

from ..connection.session import Session
from ..fields import Record

SMALL_FILE_BYTES = 128 << 10
GROUP_FILES = 1000
GROUP_BYTES = 3 << 20


def download(session: Session, job_id: int, name: str, stream: BinaryIO) -> None:
    """Goes on from where a broken connection left off, or starts again if the file has changed meanwhile."""
    version: str | None = None

    def attempt() -> None:
        nonlocal version
        # Asking for the last byte again keeps the range within the file.
        first = max(0, stream.tell() - 1)
        headers = {"Range": f"bytes={first}-", "If-Range": version} if version and first else {}
        with session.open("GET", f"activities/{job_id}/files/{name}", headers=headers) as answer:
            stream.seek(first if answer.status == 206 else 0)
            stream.truncate()
            version = answer.headers.get("ETag")
            for piece in answer.pieces():
                stream.write(piece)

    session.retrying(attempt, progress=stream.tell)


class SmallFiles:
    """Reads small files many at a time. They must be taken in the order of `entries`, and any may be passed over."""

    def __init__(self, session: Session, job_id: int, entries: Iterable[Record]) -> None:
        self._session = session
        self._job_id = job_id
        self._unread = deque(entry for entry in entries if _is_small(entry))
        self._asked: set[str] = set()
        self._contents: dict[str, bytes] = {}

    def take(self, entry: Record) -> bytes | None:
        """None if the file must be read by itself."""
        while _is_small(entry) and entry["name"] not in self._asked and self._unread:
            self._read_group()
        return self._contents.get(entry["name"])

    def _read_group(self) -> None:
        names: list[str] = []
        size = 0
        while self._unread and len(names) < GROUP_FILES and size < GROUP_BYTES:
            entry = self._unread.popleft()
            names.append(entry["name"])
            size += entry["size"]
        self._asked.update(names)
        files = self._session.call("POST", f"activities/{self._job_id}/contents", fields={"names": names})["files"]
        self._contents = {name: base64.b64decode(file["data"]) for name, file in zip(names, files) if "data" in file}


def _is_small(entry: Record) -> bool:
    return bool(entry["kind"] == "file" and entry["size"] < SMALL_FILE_BYTES)
