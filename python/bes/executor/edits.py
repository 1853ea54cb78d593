"""Notices that a module's file has changed since it was loaded. The nodes get the file, so they would run other code.

Python keeps no trace of the text that it loaded, so each file's size and time are noted as it is imported or reloaded.
"""
from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import logging
import os
import struct
import sys
import types
from collections.abc import Iterator, Sequence

BYTECODE_HEADER = struct.Struct("<4xIII")

log = logging.getLogger("bes")

# Each file's size and time, or None if it could not be read.
_loaded_stamps: dict[str, tuple[int, int] | None] = {}
# The files that were loaded before this package, and have yet to be checked against their bytecode.
_loaded_earlier: set[str] = set()


class _ImportWatcher:
    """Finds nothing, so every import goes on as it would have."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None) -> None:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            _loaded_stamps[spec.origin] = _stamp(spec.origin)
            _loaded_earlier.discard(spec.origin)


def watch_imports() -> None:
    _loaded_earlier.update(file for _, file in loaded_files())
    _loaded_stamps.update((file, _stamp(file)) for file in _loaded_earlier)
    sys.meta_path.insert(0, _ImportWatcher())


def loaded_files() -> Iterator[tuple[str, str]]:
    """Gives each imported module's name and file."""
    for name, module in sys.modules.copy().items():
        # Asking a lazy module for an attribute in the usual way would load it.
        if issubclass(type(module), types.ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                yield name, file


def warn_if_edited(name: str, file: str) -> None:
    """Warns once for each edit."""
    stamp = _stamp(file)
    was_edited_earlier = file in _loaded_earlier and _has_stale_bytecode(file)
    if was_edited_earlier or _loaded_stamps.get(file, stamp) != stamp:
        log.warning(
            "%s has changed since it was imported, and jobs run its new text; to run the same here, call importlib.reload(%s)",
            file,
            name,
        )
    _loaded_stamps[file] = stamp
    _loaded_earlier.discard(file)


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _has_stale_bytecode(file: str) -> bool:
    """An import leaves the source's time and size in its .pyc file, if it may write that."""
    with contextlib.suppress(OSError, struct.error), open(importlib.util.cache_from_source(file), "rb") as bytecode:
        is_by_hash, seconds, size = BYTECODE_HEADER.unpack(bytecode.read(BYTECODE_HEADER.size))
        is_kept_current = not is_by_hash and not sys.dont_write_bytecode and os.access(bytecode.name, os.W_OK)
        return is_kept_current and (seconds, size) != (int(os.path.getmtime(file)), os.path.getsize(file))
    return False
