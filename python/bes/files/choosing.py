"""Chooses from the listing of a job's folder what to fetch, and what becomes of each link."""
from __future__ import annotations

import posixpath
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from ..fields import Record
from .manifest import is_within
from .patterns import Pattern

MOST_LINKS_ON_THE_WAY = 40


class Wanted(NamedTuple):
    name: str  # Here. It differs from the entry's own where a link is fetched as its target.
    entry: Record
    # Of a link: whether it may be made here, since it leads to something that is fetched too.
    stays_link: bool = False


class JobListing:
    def __init__(self, entries: Iterable[Record]) -> None:
        self._entries: dict[str, Record] = {entry["name"]: entry for entry in entries}

    def matches(self, pattern: str) -> list[Wanted]:
        """The pattern "." matches everything. A link that is named is followed."""
        named = self._follow(pattern)
        if named:
            return self._tree(named, pattern)
        shell_pattern = Pattern.of_shell(pattern)
        return [Wanted(name, entry) for name, entry in self._entries.items() if shell_pattern.covers(name.split("/"))]

    def with_links_settled(self, chosen: list[Wanted]) -> Iterator[Wanted]:
        """A link stays one if its target is chosen too. Otherwise it brings its target, if that is the job's."""
        names = {one.name for one in chosen if one.name == one.entry["name"]}
        for one in chosen:
            if one.entry["kind"] != "link":
                yield one
                continue
            target = self._follow(one.entry["name"])
            if target is None:
                yield one
            elif one.name in names and _leads_straight_to(one.entry, names):
                yield one._replace(stays_link=True)
            elif not target or is_within(one.entry["name"], target):
                yield one
            else:
                yield from map(self._with_file_link_followed, self._tree(target, one.name))

    def _with_file_link_followed(self, one: Wanted) -> Wanted:
        """Inside a folder that a link has brought, no link brings a further folder. So a loop of links ends."""
        target = self._follow(one.entry["name"])
        if target and self._entries[target]["kind"] == "file":
            return Wanted(one.name, self._entries[target])
        return one

    def _tree(self, top: str, name: str) -> list[Wanted]:
        """The entry `top` and all below it, under another name."""
        if self._entries[top]["kind"] != "folder":
            return [Wanted(name, self._entries[top])]
        inside = (inner for inner in self._entries if is_within(inner, top))
        return [Wanted(name + inner.removeprefix(top), self._entries[inner]) for inner in inside]

    def _follow(self, name: str) -> str | None:
        """Where the name leads, through any links. It is "" for the job's folder, and None for outside it or nowhere."""
        steps = name.split("/")
        place = ""
        links = 0
        while steps:
            step = steps.pop(0)
            if step in ("", "."):
                continue
            if step == ".." and place:
                place = posixpath.dirname(place)
                continue
            entry = self._entries.get(posixpath.join(place, step))
            if entry is None or step == "..":
                return None
            if entry["kind"] != "link":
                place = entry["name"]
                continue
            links += 1
            if links > MOST_LINKS_ON_THE_WAY or entry["target"].startswith("/"):
                return None
            steps[:0] = entry["target"].split("/")
        return place


def _leads_straight_to(link: Record, names: Container[str]) -> bool:
    """In a target such as "a/../b", the ".." could follow a link, and lead to another place here than in the job."""
    target = link["target"].removeprefix("./").removesuffix("/")
    if target != posixpath.normpath(target) or "\\" in target:
        return False
    place = posixpath.normpath(posixpath.join(posixpath.dirname(link["name"]), target))
    return place == "." or place in names
