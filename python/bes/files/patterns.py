"""Matches paths against patterns, one name at a time. Each name is matched by fnmatch."""
from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Sequence

ANY_FOLDERS = "**"
# None starts with "!", which would negate its set.
CHARACTER_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:cntrl:]": "\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "0-~!-/",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": ":-@!-/[-`{-~",
    "[:space:]": " \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


class Pattern:
    """A match in progress is a set of places: the numbers of the steps that the next name may match."""

    def __init__(self, steps: Sequence[str], hides_dot_names: bool) -> None:
        self._steps = list(steps)
        self._hides_dot_names = hides_dot_names

    @classmethod
    def of_shell(cls, text: str) -> Pattern:
        """As in a shell, a hidden name matches only a dot in the pattern."""
        steps = []
        for step in text.split("/"):
            # "**.csv" is "**/*.csv".
            if step.startswith(ANY_FOLDERS):
                steps.append(ANY_FOLDERS)
            if step not in ("", ".", ANY_FOLDERS):
                steps.append(step)
        if steps[-1:] == [ANY_FOLDERS]:
            steps[-1] = "*"
        return cls(steps, hides_dot_names=True)

    def start(self) -> set[int]:
        return self._with_empty_stars({0})

    def after(self, places: set[int], name: str) -> set[int]:
        following = set()
        for place in places - {len(self._steps)}:
            step = self._steps[place]
            is_hidden = self._hides_dot_names and name.startswith(".") and not step.startswith(".")
            if not is_hidden and _compiled(step).match(name):
                following.add(place if step == ANY_FOLDERS else place + 1)
        return self._with_empty_stars(following)

    def without_stars(self, places: set[int]) -> set[int]:
        return {place for place in places if self._steps[place : place + 1] != [ANY_FOLDERS]}

    def is_match(self, places: set[int]) -> bool:
        return len(self._steps) in places

    def matches(self, names: Sequence[str]) -> bool:
        # The last name rules most paths out.
        if not names or not _compiled(self._steps[-1]).match(names[-1]):
            return False
        return self.is_match(functools.reduce(self.after, names, self.start()))

    def covers(self, names: Sequence[str]) -> bool:
        """Whether the path matches, or lies in a folder that does."""
        return not self._steps or any(self.matches(names[:length]) for length in range(1, len(names) + 1))

    def _with_empty_stars(self, places: set[int]) -> set[int]:
        for place, step in enumerate(self._steps):
            if step == ANY_FOLDERS and place in places:
                places.add(place + 1)
        return places


def has_wildcard(text: str) -> bool:
    return any(character in text for character in "*?[")


@functools.lru_cache(maxsize=4096)
def _compiled(step: str) -> re.Pattern[str]:
    """Adds what Python's fnmatch lacks: backslashes, [^...] and classes."""
    for name, characters in CHARACTER_CLASSES.items():
        step = step.replace(name, characters)
    step = re.sub(r"\\(.)|\[\^", _respelt, step)
    return re.compile(fnmatch.translate(step))


def _respelt(found: re.Match[str]) -> str:
    escaped = found[1]
    if escaped is None:
        return "[!"
    return f"[{escaped}]" if has_wildcard(escaped) else escaped
