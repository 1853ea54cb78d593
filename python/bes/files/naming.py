"""Finds the local paths that one argument of `inputs` or `data` names, and their names in the job."""
from __future__ import annotations

import itertools
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..fields import PathName
from .patterns import Pattern, has_wildcard

log = logging.getLogger("bes")


class Source(NamedTuple):
    path: Path  # Absolute.
    name: str  # In the job. It is empty for the current folder.
    # How many of the path's last names a pattern matched, counting from its first wildcard.
    matched_steps: int = 0

    @property
    def is_exact(self) -> bool:
        return self.matched_steps == 0


def sources_named(argument: PathName) -> list[Source]:
    if not isinstance(argument, (str, os.PathLike)) or not os.fspath(argument):
        raise InputError(f"{argument!r} is not a path; inputs and data take paths and patterns")
    path = Path(argument)
    if not os.path.lexists(path):
        path = Path(os.path.expanduser(path))
    if os.path.lexists(path):
        return [_source(path, matched_steps=0)]

    wants_folders = os.fspath(argument).endswith("/")
    typed = Path(*itertools.takewhile(lambda step: not has_wildcard(step), path.parts))
    found = [match for match in _matches(typed, path.relative_to(typed)) if not wants_folders or match.is_dir()]
    if not found:
        raise InputError(f"{argument} is not a readable file or folder, and matches none; paths start from {Path.cwd()}")
    return [_source(match, len(match.relative_to(typed).parts)) for match in found]


def _source(path: Path, matched_steps: int) -> Source:
    """A relative path below the current folder keeps its place in the job. Any other keeps only its last name."""
    plain = Path(os.path.normpath(path))
    absolute = Path(os.path.abspath(plain))
    keeps_its_place = not plain.anchor and os.pardir not in plain.parts
    if keeps_its_place:
        return Source(absolute, "/".join(plain.parts), matched_steps)
    if not absolute.name:
        raise InputError(f"{path} is the root of a file system; name the folders in it that the job needs")
    return Source(absolute, absolute.name, matched_steps)


def _matches(folder: Path, wild_part: Path) -> Iterator[Path]:
    if wild_part.parts:
        pattern = Pattern.of_shell(wild_part.as_posix())
        yield from _search(folder, pattern, pattern.start())


def _search(folder: Path, pattern: Pattern, places: set[int]) -> Iterator[Path]:
    if not places or not folder.is_dir():
        return
    for path in sorted(folder.iterdir()):
        following = pattern.after(places, path.name)
        if pattern.is_match(following):
            yield path
            continue
        # "**" does not enter a linked folder, so a loop of links ends.
        if following and path.is_symlink() and path.is_dir():
            following = pattern.after(pattern.without_stars(places), path.name)
            if not following:
                log.warning("the pattern was not looked for in %s, which is a link", path)
        yield from _search(path, pattern, following)
