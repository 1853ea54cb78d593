"""The rules of .besignore files and of `skip`, which have git's syntax."""
from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..fields import text_of
from .patterns import ANY_FOLDERS, Pattern

IGNORE_FILE = ".besignore"


class Rule(NamedTuple):
    pattern: Pattern
    leaves_out: bool
    is_for_folders: bool


class Rules:
    def __init__(self, lines: Iterable[str]) -> None:
        self._rules = [rule for rule in map(_parse_rule, map(_as_bytes, lines)) if rule]

    def leave_out(self, names: Sequence[str], is_folder: bool) -> bool | None:
        """The verdict of the last rule that matches this very path, or None if there is none."""
        if self._rules:
            names = [_as_bytes(name) for name in names]
        for rule in reversed(self._rules):
            if (is_folder or not rule.is_for_folders) and rule.pattern.matches(names):
                return rule.leaves_out
        return None


class IgnoreFiles:
    """Reads each folder's .besignore once. All paths are absolute."""

    def __init__(self) -> None:
        self._by_folder: dict[tuple[str, ...], Rules] = {}

    def leave_out(self, path: Path, is_folder: bool, top: Path) -> bool:
        """The files from the folder `top` down count, and the nearest one that has a verdict wins."""
        names = path.parts
        for depth in range(len(names) - 1, len(top.parts) - 1, -1):
            verdict = self._rules_in(names[:depth]).leave_out(names[depth:], is_folder)
            if verdict is not None:
                return verdict
        return False

    def _rules_in(self, folder: tuple[str, ...]) -> Rules:
        if folder not in self._by_folder:
            self._by_folder[folder] = Rules(_lines_of(Path(*folder, IGNORE_FILE)))
        return self._by_folder[folder]


def _as_bytes(text: str) -> str:
    """One character for each byte, since git matches bytes: "?" does not match "é"."""
    return text.encode(errors="surrogateescape").decode("latin-1")


def _lines_of(file: Path) -> list[str]:
    if not os.path.isfile(file):
        return []
    return re.split(r"\r?\n", text_of(file, errors="surrogateescape"))


def _parse_rule(line: str) -> Rule | None:
    line = re.sub(r"(?<!\\) +$", "", line)
    text = line.removeprefix("!")
    steps = [step for step in text.split("/") if step]
    if not steps or line.startswith("#"):
        return None
    is_anchored = "/" in text.removesuffix("/")
    if not is_anchored:
        steps.insert(0, ANY_FOLDERS)
    # "build/**" is all that the folder holds, and not the folder itself.
    if steps[-1] == ANY_FOLDERS:
        steps.append("*")
    return Rule(Pattern(steps, hides_dot_names=False), leaves_out=text == line, is_for_folders=text.endswith("/"))
