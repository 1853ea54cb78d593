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

WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
WINDOWS_JUNCTION = 0xA0000003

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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._new_folders: dict[Path, Record] = {}

    def make_folder(self, name: str, entry: Record) -> None:
        path = self._make_way_to(name)
        if _make_real_folder(path):
            self._new_folders[path] = entry

    def make_link(self, name: str, entry: Record, may_replace: bool) -> None:
        path = self._make_way_to(name)
        target = entry["target"].replace("/", os.sep)
        if path.is_symlink() and os.readlink(path) == target:
            return
        if os.path.lexists(path):
            _require_replaceable(path, may_replace)
            path.unlink()
        path.symlink_to(target)

    @contextlib.contextmanager
    def writing(self, name: str, entry: Record, may_replace: bool) -> Iterator[BinaryIO]:
        """The file takes its place only once it is whole. A file that is already the same is left untouched."""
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
            _put_in_place(draft, path, may_replace)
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


def _give_mode_and_time(path: Path, entry: Record) -> None:
    # Some file systems keep neither.
    with contextlib.suppress(PermissionError):
        if "modified" in entry:
            seconds, _, fraction = entry["modified"].partition(".")
            modified = int(seconds) * 10**9 + int(fraction.ljust(9, "0"))
            os.utime(path, ns=(modified, modified))
        path.chmod(int(entry["mode"], 8) & 0o777)
