"""Walks the local inputs and data, and lists what is to be sent."""
from __future__ import annotations

import logging
import os
import posixpath
import stat
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from ..fields import PathName
from .ignoring import IgnoreFiles, Rules
from .manifest import Entry, Manifest, is_within
from .naming import Source, sources_named

log = logging.getLogger("bes")


def gather(inputs: Sequence[PathName], data: Sequence[PathName], skip: Sequence[str]) -> Manifest:
    if not all(isinstance(pattern, str) for pattern in skip):
        raise InputError('skip takes patterns as text, such as ["*.log", "build/"]')
    if skip and not inputs and not data:
        raise InputError("skip leaves files out of inputs or data, and neither is given")
    gatherer = Gatherer(Manifest(), skip)
    try:
        # The data comes first, since the inputs leave it out.
        for source in dict.fromkeys(source for argument in data for source in sources_named(argument)):
            gatherer.add_data(source)
        gatherer.add_inputs([source for argument in inputs for source in sources_named(argument)])
    except OSError as error:
        raise InputError(f"cannot send {error.filename}: {error.strerror}; make it readable, or leave it out") from None
    return gatherer.manifest


class Gatherer:
    def __init__(self, manifest: Manifest, skip: Sequence[str] = ()) -> None:
        self.manifest = manifest
        # To git, "./build" would match nothing.
        self._skip = Rules(pattern[1:] if pattern.startswith("./") else pattern for pattern in skip)
        self._skipped_paths = {Path(os.path.abspath(pattern)) for pattern in skip if _is_local_path(pattern)}
        self._ignore_files = IgnoreFiles()
        self._data_paths: set[Path] = set()

    def add_data(self, source: Source) -> None:
        if not source.name:
            raise InputError("data cannot be the current folder; name a file or a folder, which the job has under that name")
        top = _top_entry(source)
        if self._skip_verdict(source.name.split("/"), source.path, top.kind == "folder"):
            raise InputError(f"skip leaves out all of the data {source.name}; take one of the two away")
        entries = list(self._walk(top, source.path))
        places = {(entry.name, entry.source) for entry in entries}
        self.manifest.add_data(source.name, [_with_link_settled(entry, places) for entry in entries])
        self._data_paths.add(source.path)

    def add_own(self, source: Source) -> None:
        """Adds a folder that this package made. No .besignore of the user's counts for it."""
        self.manifest.add(self._walk(_top_entry(source), source.path))

    def add_inputs(self, sources: Sequence[Source]) -> None:
        entries = [entry for source in sources for entry in self._entries_of_input(source)]
        # Only now are all targets of links known. A link that was named as well is followed.
        places = {(entry.name, entry.source) for entry in [*entries, *self.manifest.entries.values()]}
        followed = {(entry.name, entry.source) for entry in entries if entry.kind != "link"}
        entries = [entry for entry in entries if entry.kind != "link" or (entry.name, entry.source) not in followed]
        self.manifest.add(_with_link_settled(entry, places) for entry in entries if entry.name)

    def _entries_of_input(self, source: Source) -> Iterator[Entry]:
        if self._data_paths.intersection([source.path, *source.path.parents]):
            return
        is_below_here = source.path.is_relative_to(Path.cwd())
        ignore_top = Path.cwd() if is_below_here else source.path
        top = _top_entry(source)
        if self._is_top_left_out(top, source.matched_steps, ignore_top):
            if source.is_exact:
                log.warning("left out the input %s, since skip names it", source.name)
            return
        top.is_named = source.is_exact and top.kind == "file"
        for entry in self._walk(top, ignore_top):
            for name in self.manifest.data_ids:
                if is_within(entry.name, name):
                    raise InputError(f"{entry.source} would lie in the place of the data {name} in the job; rename one")
            yield entry

    def _is_top_left_out(self, top: Entry, matched_steps: int, ignore_top: Path) -> bool:
        """Whether the entry, or a folder on the way to it, is left out. A name that was typed in full overrules .besignore."""
        names = top.name.split("/") if top.name else []
        for height, path in enumerate([top.source, *top.source.parents]):
            is_folder = height > 0 or top.kind == "folder"
            verdict = self._skip_verdict(names[: max(0, len(names) - height)], path, is_folder)
            if verdict is None and height < matched_steps:
                verdict = self._ignore_files.leave_out(path, is_folder, ignore_top)
            if verdict:
                return True
        return False

    def _walk(self, top: Entry, ignore_top: Path) -> Iterator[Entry]:
        waiting = [top]
        while waiting:
            entry = waiting.pop()
            yield entry
            if entry.kind != "folder":
                continue
            for path in entry.source.iterdir():
                name = posixpath.join(entry.name, path.name)
                status = path.lstat()
                if self._is_left_out(name, path, stat.S_ISDIR(status.st_mode), ignore_top):
                    continue
                if inner := _entry(name, path, status):
                    waiting.append(inner)
                else:
                    log.warning("left out %s: it is not a file, a folder or a link", path)

    def _is_left_out(self, name: str, path: Path, is_folder: bool, ignore_top: Path) -> bool:
        if path in self._data_paths:
            return True
        verdict = self._skip_verdict(name.split("/"), path, is_folder)
        if verdict is not None:
            return verdict
        return self._ignore_files.leave_out(path, is_folder, ignore_top)

    def _skip_verdict(self, names: Sequence[str], path: Path, is_folder: bool) -> bool | None:
        """`names` is the path's place in the job. It is empty for a folder that only lies above what is sent."""
        if names and path in self._skipped_paths:
            return True
        return self._skip.leave_out(names, is_folder)


def _is_local_path(pattern: str) -> bool:
    return os.path.isabs(pattern) or pattern.startswith(("../", os.pardir + os.sep))


def _top_entry(source: Source) -> Entry:
    """A link that is named is followed."""
    entry = _entry(source.name, source.path, source.path.stat())
    if entry is None:
        raise InputError(f"{source.path} is not a file or a folder, so it cannot be sent")
    return entry


def _entry(name: str, path: Path, status: os.stat_result) -> Entry | None:
    if stat.S_ISREG(status.st_mode):
        return Entry(name, "file", path, status)
    if stat.S_ISDIR(status.st_mode):
        return Entry(name, "folder", path, status)
    if stat.S_ISLNK(status.st_mode):
        return Entry(name, "link", path, status, target=os.readlink(path).replace(os.sep, "/"))
    return None


def _with_link_settled(entry: Entry, places: Container[tuple[str, Path]]) -> Entry:
    """A link stays one if its target is sent to the right place. Otherwise a link to a file becomes that file."""
    if entry.kind != "link":
        return entry
    target_name = posixpath.normpath(posixpath.join(posixpath.dirname(entry.name), entry.target))
    target_path = Path(os.path.normpath(entry.source.parent / entry.target))
    if target_name == "." or (target_name, target_path) in places:
        return entry
    if os.path.isfile(entry.source):
        return Entry(entry.name, "file", entry.source, entry.source.stat())
    cure = "; to send what it holds, name it in inputs" if os.path.isdir(entry.source) else ""
    log.warning("%s goes as a link to %s, which is not sent%s", entry.source, entry.target, cure)
    return entry
