"""Sends a job's manifest, and then the contents that the cluster lacks."""
from __future__ import annotations

import io
import logging
import tarfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO

from ..connection.session import PIECE_BYTES, Session
from ..errors import InputError, ServiceError
from ..fields import Record
from .digests import reading
from .manifest import Entry, Manifest

MANIFEST_NAME = ".bes-manifest"
CONTENTS_FOLDER = ".bes-contents"
GOES_ALONE_FROM_BYTES = 1 << 20
ARCHIVE_BYTES = 16 << 20
BYTES_FOR_EACH_MEMBER = 1024
NOTABLE_BYTES = 32 << 20
MOST_SENDS_OF_ONE_CONTENT = 3

log = logging.getLogger("bes")


class Outgoing:
    """One file that a job awaits. It goes on from where a broken connection left it."""

    def __init__(self, session: Session, path: str, size: int, opener: Callable[[], AbstractContextManager[BinaryIO]]) -> None:
        self._session = session
        self._path = path
        self._size = size
        self._opener = opener
        # Where the next try starts. None means that the service must be asked.
        self._offset: int | None = None
        self._received = 0

    @classmethod
    def of_bytes(cls, session: Session, path: str, content: bytes) -> Outgoing:
        return cls(session, path, len(content), lambda: io.BytesIO(content))

    def send(self, offset: int | None) -> Record:
        self._offset = offset
        return self._session.retrying(self._send_rest, progress=lambda: self._received)

    def _send_rest(self) -> Record:
        offset, self._offset = self._offset, None
        if offset is None:
            answer = self._put("*", 0, lambda: b"")
            if answer["complete"]:
                return answer
            self._received = answer["size"]
            offset = self._received
        # At least one byte goes, since only a last piece completes the file.
        first = min(offset, self._size - 1)
        return self._put(f"{first}-{self._size - 1}", self._size - first, lambda: self._pieces(first))

    def _put(self, byte_range: str, length: int, body: Callable[[], bytes | Iterator[bytes]]) -> Record:
        headers = {"Content-Range": f"bytes {byte_range}/{self._size}", "Content-Length": str(length)}
        with self._session.open("PUT", self._path, headers=headers, body=body) as answer:
            return answer.record()

    def _pieces(self, first: int) -> Iterator[bytes]:
        with self._opener() as stream:
            stream.seek(first)
            left = self._size - first
            while left > PIECE_BYTES and (piece := stream.read(PIECE_BYTES)):
                left -= len(piece)
                yield piece
            last_piece = stream.read(left)
        # Closing the file has checked that it did not change.
        yield last_piece


def upload_inputs(session: Session, job_id: int, manifest: Manifest) -> None:
    folder = f"activities/{job_id}/files"
    text = manifest.compressed()
    outgoing = Outgoing.of_bytes(session, f"{folder}/{MANIFEST_NAME}", text)
    files = {entry.sha256: entry for entry in manifest.entries.values() if entry.kind == "file"}
    sends: Counter[str] = Counter()
    pause = 0.02

    answer = outgoing.send(0)
    while not answer["complete"]:
        missing = answer.get("missing", [])
        sends.update(missing)
        for digest in missing:
            if digest not in files:
                raise ServiceError(f"job {job_id} awaits a file that is not among these inputs; submit with a new key")
            if sends[digest] > MOST_SENDS_OF_ONE_CONTENT:
                raise InputError(f"{files[digest].source} keeps arriving with another digest; touch it, and submit again")
        contents = [files[digest] for digest in missing]
        # Data is meant to be large.
        _name_largest_folders([file for file in contents if not manifest.is_data(file.name)])
        _send_contents(session, f"{folder}/{CONTENTS_FOLDER}", contents)
        if not missing:
            # The service is still copying.
            time.sleep(pause)
            pause = min(2 * pause, 1)
        answer = outgoing.send(len(text))


def _send_contents(session: Session, folder: str, files: Sequence[Entry]) -> None:
    small = [file for file in files if file.status.st_size < GOES_ALONE_FROM_BYTES]
    large = [file for file in files if file.status.st_size >= GOES_ALONE_FROM_BYTES]
    for group in _groups_for_archives(small):
        Outgoing.of_bytes(session, f"{folder}/{uuid.uuid4().hex}.tar", _archive_of(group)).send(0)
    for file in large:
        _send_alone(session, folder, file)


def _send_alone(session: Session, folder: str, file: Entry) -> None:
    outgoing = Outgoing(session, f"{folder}/{file.sha256}", file.status.st_size, lambda: reading(file.source, file.stamp))
    # An earlier call with the same key may have sent a part.
    outgoing.send(None)


def _groups_for_archives(files: Sequence[Entry]) -> list[list[Entry]]:
    groups: list[list[Entry]] = []
    room = 0
    for file in files:
        if room <= 0:
            groups.append([])
            room = ARCHIVE_BYTES
        groups[-1].append(file)
        room -= file.status.st_size + BYTES_FOR_EACH_MEMBER
    return groups


def _archive_of(files: Sequence[Entry]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for file in files:
            with reading(file.source, file.stamp) as stream:
                content = stream.read()
            member = tarfile.TarInfo(file.sha256)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _name_largest_folders(files: Sequence[Entry]) -> None:
    """So that nobody waits for a .git or a virtual environment that they did not mean to send."""
    sizes: Counter[str] = Counter()
    for file in files:
        *folders, name = file.name.split("/")
        sizes["/".join(folders[:2]) or name] += file.status.st_size
    total = sum(sizes.values())
    if total < NOTABLE_BYTES:
        return
    largest = ", ".join(f"{name} ({size / 2**20:.1f} MiB)" for name, size in sizes.most_common(3))
    log.warning("sending %.1f MiB, most of it in %s; skip= or a .besignore file can leave things out", total / 2**20, largest)
