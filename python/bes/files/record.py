"""A folder's file .bes-fetched, which says which of its files are still as they were fetched.

In a folder activity-ID its lines are those of client/activity_folder.cpp, so the command and the package can take turns.
That folder is for one job. Any other may serve several, so there each line holds only for the job that wrote it.
"""
from __future__ import annotations

import hashlib
import os
import stat
from pathlib import Path

from ..errors import FetchError
from ..fields import Record

RECORD_NAME = ".bes-fetched"
# The command's size for what is not a file, such as a link.
NO_SIZE = 2**64 - 1


def own_folder_name(job_id: int) -> str:
    return f"activity-{job_id}"


class FetchRecord:
    """Names are relative to the folder. Nothing is made on disk until something is noted."""

    def __init__(self, folder: Path, service_url: str, job: Record) -> None:
        self._folder = folder
        self._file = folder / RECORD_NAME
        lines = self._read_lines()
        self._lines = set(lines)
        self._heading = f"submitted to {service_url} at {job['submitted']}"
        self._prefix = ""
        if folder.name != own_folder_name(job["id"]):
            self._heading += f" as job {job['id']}"
            self._prefix = _short_hash(self._heading) + " "
        elif lines and lines[0] != self._heading:
            raise FetchError(f"{folder} holds the files of another job, {lines[0][:300]!r}; choose another folder with to=")

    def is_as_fetched(self, name: str) -> bool:
        return os.path.lexists(self._folder / name) and self._line_for_file(name) in self._lines

    def note_file(self, name: str) -> None:
        self._note(self._line_for_file(name))

    def has_run(self, job_id: int) -> bool:
        """Whether the files of the runs before this one have been set aside."""
        return self._line_for_run(job_id) in self._lines

    def note_run(self, job_id: int) -> None:
        self._note(self._line_for_run(job_id))

    def _line_for_file(self, name: str) -> str:
        status = (self._folder / name).lstat()
        size = status.st_size if stat.S_ISREG(status.st_mode) else NO_SIZE
        seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
        return self._prefix + _short_hash(f"{size} {seconds}.{nanoseconds:09} {name}")

    def _line_for_run(self, job_id: int) -> str:
        return f"{self._prefix}has activity {job_id}"

    def _read_lines(self) -> list[str]:
        if self._file.is_symlink():
            raise FetchError(f"{self._file} is a link, and nothing is written through a link; delete it")
        if not self._file.exists():
            return []
        return self._file.read_text(encoding="utf-8", errors="replace").splitlines()

    def _note(self, line: str) -> None:
        new_lines = [one for one in (self._heading, line) if one not in self._lines]
        if not new_lines:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with open(self._file, "ab") as stream:
            stream.write("".join(one + "\n" for one in new_lines).encode())
        self._lines.update(new_lines)


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
