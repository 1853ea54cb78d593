"""Packs the source that a node needs to load a function: cloudpickle, and the caller's own modules."""
from __future__ import annotations

import functools
import importlib.machinery
import os
import sys
import sysconfig
import types
import zipfile
from collections.abc import Iterator
from pathlib import Path

from .edits import warn_if_edited

# A fixed time keeps the archive the same from call to call, so it is sent only once.
MEMBER_TIME = (2000, 1, 1, 0, 0, 0)


def write_modules(archive_file: Path) -> None:
    sources = dict(_sources())
    # A package with no __init__.py is found only if its folder is a member.
    folders = {parent.as_posix() + "/" for name in sources for parent in Path(name).parents if parent.name}
    with zipfile.ZipFile(archive_file, "w") as archive:
        for folder in sorted(folders):
            archive.writestr(zipfile.ZipInfo(folder, MEMBER_TIME), b"")
        for name, file in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name, MEMBER_TIME), file.read_bytes(), zipfile.ZIP_DEFLATED)


def is_own_module(name: str) -> bool:
    return name in _own_modules().get(name.partition(".")[0], {})


def _sources() -> Iterator[tuple[str, Path]]:
    """Gives each file with its name in the archive."""
    for modules in _own_modules().values():
        extensions = tuple(importlib.machinery.EXTENSION_SUFFIXES)
        # Compiled code must be installed on the cluster, and half a package would hide that installation.
        if any(file.endswith(extensions) for file in modules.values()):
            continue
        for name, file in modules.items():
            path = Path(file)
            if path.suffix != ".py" or not path.is_file():
                continue
            warn_if_edited(name, path)
            place = name.replace(".", "/")
            if path.name != "__init__.py":
                yield place + ".py", path
            elif name.rpartition(".")[0] not in modules:
                yield from _package_sources(place, path.parent)


def _own_modules() -> dict[str, dict[str, str]]:
    """The files of the imported modules that go along, by their top package and then by their own names."""
    found: dict[str, dict[str, str]] = {}
    for name, module in sys.modules.copy().items():
        package = name.partition(".")[0]
        if package in ("__main__", "__mp_main__", "bes", "sitecustomize", "usercustomize"):
            continue
        # Asking a lazy module for an attribute in the usual way would load it.
        if not issubclass(type(module), types.ModuleType):
            continue
        file = object.__getattribute__(module, "__dict__").get("__file__")
        if isinstance(file, str) and (package == "cloudpickle" or not _is_installed(file, name)):
            found.setdefault(package, {})[name] = file
    return found


def _package_sources(place: str, folder: Path) -> Iterator[tuple[str, Path]]:
    """Also the modules that are not imported yet, since the function may import them."""
    for path in folder.iterdir():
        if path.suffix == ".py" and path.is_file():
            yield f"{place}/{path.name}", path
        elif path.name.isidentifier() and os.path.isdir(path) and not os.path.exists(path / "pyvenv.cfg"):
            is_loop = path.is_symlink() and folder.resolve().is_relative_to(path.resolve())
            if not is_loop and os.access(path, os.R_OK | os.X_OK):
                yield from _package_sources(f"{place}/{path.name}", path)


@functools.lru_cache(maxsize=None)
def _is_installed(file: str, module_name: str) -> bool:
    path = Path(os.path.realpath(file))
    if {"site-packages", "dist-packages"} & {*path.parts, *Path(file).parts}:
        return True
    if any(map(path.is_relative_to, _standard_folders())):
        return True
    # "pip install --target" can install anywhere.
    depth = module_name.count(".") + (path.name == "__init__.py")
    return depth < len(path.parents) and _has_installations(path.parents[depth])


@functools.lru_cache(maxsize=None)
def _standard_folders() -> list[str]:
    folders = [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "DLLs")]
    return [os.path.realpath(folder) for folder in folders]


@functools.lru_cache(maxsize=None)
def _has_installations(folder: Path) -> bool:
    """Whether pip has installed into this folder. The script's folder and the current one hold the user's code regardless."""
    own_folders = {Path.cwd().resolve(), Path(sys.path[0]).resolve()}
    return folder not in own_folders and any(folder.glob("*.dist-info"))
