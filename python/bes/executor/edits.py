"""Notices that a module's file has been edited while this program ran. The nodes get the file, not what is loaded."""
from __future__ import annotations

import logging
import time
from pathlib import Path

log = logging.getLogger("bes")

_imported_at = time.time()
_named_edits: set[tuple[Path, float]] = set()


def warn_if_edited(name: str, file: Path) -> None:
    """Warns once for each edit. Python does not say whether the module has been reloaded since."""
    modified = file.stat().st_mtime
    if modified <= _imported_at or (file, modified) in _named_edits:
        return
    _named_edits.add((file, modified))
    log.warning("%s has been edited, and jobs run its new text; to run the same here, call importlib.reload(%s)", file, name)
