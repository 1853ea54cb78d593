"""The local folder that a job's files go into. The job chose their names, so none may lead out of it."""
from __future__ import annotations

import contextlib
import filecmp
import logging
import os
import re
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import FetchError
from ..fields import Record
from .record import FetchRecord

WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
WINDOWS_JUNCTION = 0xA0000003
EARLIER_RUNS = ".bes-earlier"

log = logging.getLogger("bes")


def require_safe_name(name: str, is_windows: bool = os.name == "nt") -> None:
    """What would lead out of a folder on Windows is refused everywhere, since the folder may be shared with Windows."""
    steps = name.split("/")
    starts_at_root = re.match(r"\\|[A-Za-z]:[\\/]", name)
    if starts_at_root or {"", "."} & set(steps) or ".." in re.split(r"[\\/]", name) or "\0" in name:
        raise FetchError("its name leads out of the folder")
    if is_windows and any(map(_is_special_on_windows, steps)):
        raise FetchError("Windows cannot have a file of that name; rename it in the job")


def _is_special_on_windows(step: str) -> bool:
    return bool(re.search(r'[\\:*?"<>|\x00-\x1f]|[. ]$', step) or WINDOWS_DEVICE.fullmatch(step))


class Destination:
    """With a record, a file that is still as it was fetched may always be replaced."""

    def __init__(self, folder: Path, record: FetchRecord | None) -> None:
        self.folder = folder
        self.record = record
        self._new_folders: dict[Path, Record] = {}

    def has_already(self, name: str, entry: Record) -> bool:
        if entry["kind"] != "file" or "modified" not in entry or not self._is_as_fetched(name):
            return False
        status = (self.folder / name).lstat()
        return stat.S_ISREG(status.st_mode) and (status.st_size, status.st_mtime_ns) == (entry["size"], nanoseconds_of(entry))

    def set_earlier_runs_aside(self, index: str, rerun_id: int) -> bool:
        """Moves what was fetched of an element's earlier runs, unless the user has edited it. Says whether any moved."""
        if self.record is None or self.record.has_run(rerun_id):
            return False
        top = self.folder / index
        paths = [Path(place, name) for place, folders, files in os.walk(top) for name in folders + files]
        names = [path.relative_to(top).as_posix() for path in paths]
        earlier = [name for name in names if self._is_as_fetched(f"{index}/{name}")]
        for name in earlier:
            self._make_way_to(f"{index}/{name}").replace(self._make_way_to(f"{EARLIER_RUNS}/{index}-before-{rerun_id}/{name}"))
        self.record.note_run(rerun_id)
        return bool(earlier)

    def make_folder(self, name: str, entry: Record) -> None:
        path = self._make_way_to(name)
        if _make_real_folder(path):
            self._new_folders[path] = entry

    def make_link(self, name: str, entry: Record, may_replace: bool) -> None:
        path = self._make_way_to(name)
        target = entry["target"].replace("/", os.sep)
        if not path.is_symlink() or os.readlink(path) != target:
            if os.path.lexists(path):
                _require_replaceable(path, may_replace or self._is_as_fetched(name))
                path.unlink()
            path.symlink_to(target)
        self._note(name)

    @contextlib.contextmanager
    def writing(self, name: str, entry: Record, may_replace: bool) -> Iterator[BinaryIO]:
        """The file takes its place only once it is whole. A file of the user's that is the same is left untouched."""
        path = self._make_way_to(name)
        draft = path.with_name(f".bes-{uuid.uuid4().hex}.part")
        try:
            with open(draft, "xb", opener=lambda file, flags: os.open(file, flags, 0o600)) as stream:
                yield stream
                stream.flush()
                # A crash must not leave an empty file in place of the user's.
                if os.path.lexists(path):
                    os.fsync(stream.fileno())
            _give_mode_and_time(draft, entry)
            if self._is_as_fetched(name):
                draft.replace(path)
            else:
                _put_in_place(draft, path, may_replace)
            self._note(name)
        finally:
            with contextlib.suppress(FileNotFoundError):
                # Windows deletes no read-only file.
                if os.name == "nt":
                    draft.chmod(0o600)
                draft.unlink()

    def finish(self) -> None:
        """Folders get their modes last, and inner folders first, since a mode may forbid writing."""
        for path in sorted(self._new_folders, reverse=True):
            _give_mode_and_time(path, self._new_folders[path])

    def _is_as_fetched(self, name: str) -> bool:
        return self.record is not None and self.record.is_as_fetched(name)

    def _note(self, name: str) -> None:
        if self.record is not None:
            self.record.note_file(name)

    def _make_way_to(self, name: str) -> Path:
        require_safe_name(name)
        self.folder.mkdir(parents=True, exist_ok=True)
        place = self.folder
        for step in name.split("/")[:-1]:
            place /= step
            _make_real_folder(place)
        return self.folder / name


def _make_real_folder(path: Path) -> bool:
    """Says whether the folder is new."""
    with contextlib.suppress(FileExistsError):
        path.mkdir()
        return True
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == WINDOWS_JUNCTION:
        raise FetchError(f"{path} is a link here, and nothing is written through a link; choose another folder with to=")
    if not stat.S_ISDIR(status.st_mode):
        raise FetchError(f"{path} is not a folder here; move it, or choose another folder with to=")
    return False


def _put_in_place(draft: Path, path: Path, may_replace: bool) -> None:
    if os.path.lexists(path):
        if not path.is_symlink() and filecmp.cmp(draft, path, shallow=False):
            return
        _require_replaceable(path, may_replace)
        log.warning("replacing %s with the job's file", path)
    draft.replace(path)


def _require_replaceable(path: Path, may_replace: bool) -> None:
    if stat.S_ISDIR(path.lstat().st_mode):
        raise FetchError(f"{path} is a folder here; move it, or choose another folder with to=")
    if not may_replace:
        raise FetchError("another file has that name here; give overwrite=True to replace it, or choose another folder with to=")


def nanoseconds_of(entry: Record) -> int:
    seconds, _, fraction = entry["modified"].partition(".")
    return int(seconds) * 10**9 + int(fraction.ljust(9, "0"))


def _give_mode_and_time(path: Path, entry: Record) -> None:
    # Some file systems keep neither.
    with contextlib.suppress(PermissionError):
        if "modified" in entry:
            modified = nanoseconds_of(entry)
            os.utime(path, ns=(modified, modified))
        path.chmod(int(entry["mode"], 8) & 0o777)
