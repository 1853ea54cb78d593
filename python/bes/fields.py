"""Turns Python's names and values into those of the JSON API, and back. The service judges which fields exist."""
from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from pathlib import Path, PurePath
from typing import Any, Union

from .errors import InputError

PathName = Union[str, "os.PathLike[str]"]


class Record(dict[str, Any]):
    """An object of the JSON API. `record["exitCode"]` is also `record.exit_code`. An unknown value is absent."""

    def __getattr__(self, name: str) -> Any:
        key = camel_case(name)
        if name.startswith("_") or key not in self:
            raise AttributeError(f"there is no field {name}, or its value is unknown; the fields are: {', '.join(self)}")
        return self[key]


def camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name.rstrip("_"))


def with_json_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """A value of None counts as left out."""
    renamed: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        json_name = camel_case(name)
        if json_name in renamed:
            raise InputError(f"{json_name} is given twice, in two spellings; leave one out")
        renamed[json_name] = value
    return renamed


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def job_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """The body of a submit or a rerun."""
    fields = with_json_names(given)
    for name in ("in", "inArchives", "inManifest"):
        if name in fields:
            raise InputError(f"with {name} the job would wait for files that nobody sends; give inputs=[...] instead")
    if isinstance(fields.get("command"), str):
        raise InputError('command is a list, such as ["echo", "hello"]; for a line that a shell reads, give wrap="..."')
    if isinstance(fields.get("script"), str) and os.path.isfile(fields["script"]):
        raise InputError(f"as a str, script is the script's own text; to send that file, give script=Path({fields['script']!r})")
    if isinstance(fields.get("script"), os.PathLike):
        script = Path(fields["script"])
        fields["script"] = text_of(script)
        fields.setdefault("scriptName", script.name)
    if isinstance(fields.get("stdin"), os.PathLike):
        fields["stdin"] = text_of(Path(fields["stdin"]))
    if isinstance(fields.get("array"), range):
        fields["array"] = _range_text("array", fields["array"])
    if "each" in fields:
        fields["each"] = _rows(fields["each"])
    return {name: _json_value(name, value) for name, value in fields.items()}


def filter_terms(given: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The parameters of a listing. A list repeats its parameter."""
    terms: list[tuple[str, str]] = []
    for name, value in with_json_names(given).items():
        is_id_range = name == "ids" and isinstance(value, range) and value.step == 1
        values = [_range_text(name, value)] if is_id_range else as_list(value)
        if not values:
            raise InputError(f"{name} is an empty list, which the service would take for no condition; give it a value")
        terms += [(name, _term_text(name, one)) for one in values]
    return terms


def _json_value(name: str, value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    # The path is for the cluster, where Windows's backslashes would be part of a name.
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return math.ceil(value.total_seconds())
    if isinstance(value, Mapping):
        return {key: _json_value(name, item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return [_json_value(name, item) for item in value]
    # A Job stands for its id in this way, and so do NumPy's integers for theirs.
    if hasattr(value, "__index__"):
        return value.__index__()
    raise InputError(f"{name} cannot hold a {type(value).__name__}; give text, a number or a list")


def _term_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, timedelta):
        return f"{_json_value(name, value)}s"
    return str(_json_value(name, value))


def _range_text(name: str, numbers: range) -> str:
    if not numbers or numbers.step < 0:
        raise InputError(f"{name} is {numbers}; give a range that rises and is not empty")
    text = f"{numbers[0]}-{numbers[-1]}"
    return text if numbers.step == 1 else f"{text}:{numbers.step}"


def _rows(each: Any) -> str | list[dict[str, Any]]:
    if isinstance(each, str) and "\n" in each:
        return each
    if isinstance(each, (str, os.PathLike)):
        return text_of(Path(each))
    rows = as_list(each)
    if isinstance(each, Mapping) or not all(isinstance(row, Mapping) for row in rows):
        raise InputError('each is the path of a CSV file, or a list of dicts such as [{"RATE": "0.1"}]')
    return [{column: _cell_text(cell) for column, cell in row.items()} for row in rows]


def _cell_text(cell: Any) -> Any:
    cell = _json_value("each", cell)
    is_number = isinstance(cell, (int, float)) and not isinstance(cell, bool)
    return str(cell) if is_number else cell


def text_of(file: Path, errors: str = "strict") -> str:
    """Windows programs save text with a byte order mark, and some of them in UTF-16."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not text in UTF-8 or UTF-16 (see byte {error.start}); save it as UTF-8") from None
