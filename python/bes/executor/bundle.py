"""The folder that goes to the nodes with a function: the runner, the modules, the function and its calls."""
from __future__ import annotations

import contextlib
import functools
import inspect
import io
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..fields import PathName
from . import runner
from .modules import is_own_module, write_modules

FOLDER_NAME = "bes-python"
OUTCOME_NAME = "bes-python-outcome"
LARGEST_SPARE_BYTES = 4 << 20

Call = tuple[Sequence[Any], Mapping[str, Any]]

# $1 and $2 are Pythons to try, $3 checks one's version, and the rest is the runner's command line.
# If neither will do, the runner starts in python3, and reports which Python that is.
CHOOSE_PYTHON = """
first=$1 second=$2 check=$3; shift 3
for python in "$first" "$second"; do "$python" -S -c "$check" 2>/dev/null && exec "$python" "$@"; done
exec python3 "$@"
"""

# cloudpickle has one list, for all threads, of the modules that it pickles by value.
_by_value_lock = threading.Lock()


def write_bundle(folder: Path, function: Callable[..., Any], chunks: Iterable[Sequence[Call]]) -> int:
    """Gives the number of chunks. Each is one job's work, and the index lets that job read only its own."""
    import cloudpickle

    folder.mkdir()
    with _by_value_lock:
        (folder / "function").write_bytes(cloudpickle.dumps(function))
    if spare := _spare_pickle(function):
        (folder / "spare-function").write_bytes(spare)
    count = 0
    with open(folder / "calls", "wb") as calls, open(folder / "index", "wb") as index:
        for chunk in chunks:
            offset = calls.tell()
            cloudpickle.dump(chunk, calls)
            index.write(runner.INDEX_ENTRY.pack(offset, calls.tell() - offset))
            count += 1
    write_modules(folder / "modules.zip")
    (folder / "runner.py").write_text(inspect.getsource(runner), encoding="utf-8")
    return count


class _SmallBuffer(io.BytesIO):
    def write(self, content: Any) -> int:
        if self.tell() + memoryview(content).nbytes > LARGEST_SPARE_BYTES:
            raise OverflowError
        return super().write(content)


def _spare_pickle(function: Callable[..., Any]) -> bytes | None:
    """The function without its module, for a node that lacks something else that this module imports, such as bes."""
    import cloudpickle

    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__module__", None) or ""
    with _by_value_lock:
        if not is_own_module(name) or name in cloudpickle.cloudpickle.list_registry_pickle_by_value():
            return None
        # The function's globals may be large, or impossible to pickle. The module's source is then the only way.
        with contextlib.suppress(Exception), contextlib.ExitStack() as cleanups:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            cleanups.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            buffer = _SmallBuffer()
            cloudpickle.dump(function, buffer)
            return buffer.getvalue()
    return None


def runner_command(python: Sequence[PathName]) -> list[PathName]:
    """Unless `python` is given, the job tries this very Python, as in a shared home, and then one of the same version."""
    arguments = [f"{FOLDER_NAME}/runner.py", OUTCOME_NAME, runner.python_name()]
    if python:
        return [*python, *arguments]
    major, minor = sys.version_info[:2]
    check = f"import sys; sys.exit(sys.version_info[:2] != ({major}, {minor}))"
    return ["sh", "-c", CHOOSE_PYTHON, "sh", sys.executable, f"python{major}.{minor}", check, *arguments]
