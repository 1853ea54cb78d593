"""The list of a job's inputs and data. From it the service tells which contents the cluster lacks."""
from __future__ import annotations

import base64
import functools
import gzip
import hashlib
import json
import os
import posixpath
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from .digests import Stamp, digest_of


@dataclass
class Entry:
    name: str  # In the job, with "/" on every system.
    kind: Literal["file", "folder", "link"]
    source: Path
    status: os.stat_result
    target: str = ""
    # A file that the user named by itself may replace another in the job's folder.
    is_named: bool = False

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.status)

    @functools.cached_property
    def sha256(self) -> str:
        return digest_of(self.source, self.stamp)

    @property
    def mode(self) -> int | None:
        """Windows has no modes. There a file that starts with #! counts as a program."""
        if os.name != "nt":
            return stat.S_IMODE(self.status.st_mode) & 0o777
        if self.kind != "file":
            return None
        with open(self.source, "rb") as stream:
            return 0o755 if stream.read(2) == b"#!" else 0o644

    def identity(self) -> bytes:
        """What the entry adds to the id of its set, besides its name."""
        if self.kind == "folder":
            return b"folder"
        if self.kind == "link":
            return b"link " + os.fsencode(self.target)
        is_program = (self.mode or 0) & stat.S_IXUSR
        return self.sha256.encode() + (b"x" if is_program else b"")

    def line(self) -> str:
        fields: dict[str, Any] = {**_text_field("name", self.name), "kind": self.kind}
        if (mode := self.mode) is not None:
            fields["mode"] = f"{mode:03o}"
        seconds, nanoseconds = divmod(self.status.st_mtime_ns, 10**9)
        if seconds >= 0:
            fields["modified"] = f"{seconds}.{nanoseconds:09}"
        if self.kind == "file":
            fields.update(size=self.status.st_size, sha256=self.sha256)
        if self.kind == "link":
            fields.update(_text_field("target", self.target))
        if self.is_named:
            fields["replace"] = True
        return json.dumps(fields) + "\n"


class Manifest:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        # By the data's name in the job.
        self.data_ids: dict[str, str] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            known = self.entries.setdefault(entry.name, entry)
            if known.source != entry.source:
                raise InputError(f"{known.source} and {entry.source} would both be called {entry.name} in the job; rename one")
            known.is_named |= entry.is_named

    def add_data(self, name: str, entries: list[Entry]) -> None:
        for other in self.data_ids:
            if is_within(name, other) or is_within(other, name):
                raise InputError(f"the data {name} and {other} overlap in the job; give only one of them")
        self.add(entries)
        parent = posixpath.dirname(name)
        self.data_ids[name] = _digest_of_set(entries, parent + "/" if parent else "")[:32]

    def is_data(self, name: str) -> bool:
        return any(is_within(name, data_name) for data_name in self.data_ids)

    def digest(self) -> str:
        """Times do not count, so a submit key still holds after a fresh checkout."""
        return _digest_of_set(self.entries.values(), "")

    def compressed(self) -> bytes:
        text = "".join(self.entries[name].line() for name in sorted(self.entries, key=os.fsencode))
        return gzip.compress(text.encode(), compresslevel=6, mtime=0)


def is_within(name: str, folder: str) -> bool:
    return name == folder or name.startswith(folder + "/")


def _digest_of_set(entries: Iterable[Entry], prefix: str) -> str:
    digest = hashlib.sha256()
    for path, identity in sorted((os.fsencode(entry.name.removeprefix(prefix)), entry.identity()) for entry in entries):
        digest.update(path + b"\0" + identity + b"\0")
    return digest.hexdigest()


def _text_field(name: str, text: str) -> dict[str, str]:
    """JSON cannot carry a name that is not UTF-8."""
    raw = os.fsencode(text)
    try:
        return {name: raw.decode()}
    except UnicodeDecodeError:
        return {"encoded" + name.title(): base64.b64encode(raw).decode()}
