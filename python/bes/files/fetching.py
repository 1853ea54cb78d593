"""Job.get: fetches what it can, and then names all that it left out."""
from __future__ import annotations

import logging
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from ..connection.session import Session
from ..errors import FetchError, InputError, ServiceError, Unreachable
from ..fields import PathName, Record, as_list
from .choosing import JobListing, Wanted
from .destination import EARLIER_RUNS, Destination, require_safe_name
from .download import SmallFiles, download
from .record import RECORD_NAME

EVERYTHING = "."
MOST_PROBLEMS_SHOWN = 20

log = logging.getLogger("bes")


class Fetcher:
    def __init__(
        self, session: Session, destination: Destination, patterns: Sequence[PathName], overwrites: bool, with_inputs: bool
    ) -> None:
        self._session = session
        self._destination = destination
        self._patterns = [_plain_pattern(one) for given in patterns or [EVERYTHING] for one in as_list(given)]
        self._overwrites = overwrites
        self._with_inputs = with_inputs
        self._fetched: list[Path] = []
        self._problems: list[str] = []
        self._has_set_aside = False

    def fetch(self, job: Record, subfolder: str = "") -> None:
        if job.get("files") in ("removing", "removed", "expired"):
            self._problems.append(f"the files of job {job['id']} have been deleted from the cluster")
            return
        if subfolder and "rerunOf" in job:
            try:
                self._set_earlier_runs_aside(subfolder, job["id"])
            except (FetchError, OSError) as error:
                self._problems.append(f"left out element {subfolder}, since its earlier files cannot be moved: {error}")
                return
        self._fetch_all(job["id"], self._choose(job["id"], self._destination.folder / subfolder), subfolder)

    def finish(self) -> list[Path]:
        self._destination.finish()
        if not self._problems:
            return self._fetched
        lines = self._problems[:MOST_PROBLEMS_SHOWN]
        if len(self._problems) > len(lines):
            lines.append(f"and {len(self._problems) - len(lines)} more")
        raise FetchError("\n".join(lines), self._fetched)

    def _set_earlier_runs_aside(self, index: str, rerun_id: int) -> None:
        if self._destination.set_earlier_runs_aside(index, rerun_id) and not self._has_set_aside:
            self._has_set_aside = True
            log.warning("the files of runs that have been mended are now in %s", self._destination.folder / EARLIER_RUNS)

    def _fetch_all(self, job_id: int, chosen: list[Wanted], subfolder: str) -> None:
        prefix = f"{subfolder}/" if subfolder else ""
        up_to_date = {one.name for one in chosen if self._is_up_to_date(prefix + one.name, one.entry)}
        small_files = SmallFiles(self._session, job_id, (one.entry for one in chosen if one.name not in up_to_date))
        for one in chosen:
            name = prefix + one.name
            try:
                require_safe_name(one.name)
                if one.name in up_to_date:
                    self._fetched.append(self._destination.folder / name)
                else:
                    self._fetch_one(job_id, one, name, small_files)
            except Unreachable:
                raise
            except (FetchError, ServiceError, OSError) as error:
                self._problems.append(f"left out {name!r}: {error}")

    def _choose(self, job_id: int, folder: Path) -> list[Wanted]:
        listing = JobListing(self._session.call("GET", f"activities/{job_id}/files")["files"])
        chosen: dict[str, Wanted] = {}
        for pattern in self._patterns:
            matches = listing.matches(pattern)
            if not matches and pattern != EVERYTHING:
                self._problems.append(f"job {job_id} has no file {pattern!r}, and none matches it")
            chosen.update((one.name, one) for one in matches if not self._is_unwanted_input(one, pattern, folder))
        return list(listing.with_links_settled(list(chosen.values())))

    def _is_unwanted_input(self, one: Wanted, pattern: str, folder: Path) -> bool:
        if self._with_inputs or not one.entry.get("unchangedInput") or one.name == pattern:
            return False
        # A folder or a pattern brings an input only if it is missing here, since the user may have edited it.
        return pattern == EVERYTHING or os.path.lexists(folder / one.name)

    def _is_up_to_date(self, name: str, entry: Record) -> bool:
        return not self._overwrites and self._destination.has_already(name, entry)

    def _fetch_one(self, job_id: int, one: Wanted, name: str, small_files: SmallFiles) -> None:
        kind = one.entry["kind"]
        if self._destination.record is not None and name.partition("/")[0] == RECORD_NAME:
            # A job gets such a file when a fetched folder is sent on as an input.
            log.warning("left out the job's %s, since get keeps its own record there; to fetch it, name it", name)
        elif kind == "folder":
            self._destination.make_folder(name, one.entry)
        elif kind == "file":
            self._fetch_file(job_id, one, name, small_files)
            self._fetched.append(self._destination.folder / name)
        elif one.stays_link:
            self._destination.make_link(name, one.entry, self._overwrites)
            self._fetched.append(self._destination.folder / name)
        elif kind == "link":
            log.warning("left out %r: it is a link to %r, which is not among the job's files", name, one.entry["target"])
        elif int(one.entry["mode"], 8) & 0o400:
            log.warning("left out %r: it is not a file, a folder or a link", name)
        else:
            raise FetchError("it cannot be read on the cluster")

    def _fetch_file(self, job_id: int, one: Wanted, name: str, small_files: SmallFiles) -> None:
        is_named = one.name in self._patterns
        with self._destination.writing(name, one.entry, self._overwrites or is_named) as stream:
            content = small_files.take(one.entry)
            if content is None:
                download(self._session, job_id, one.entry["name"], stream)
            else:
                stream.write(content)


def _plain_pattern(given: PathName) -> str:
    pattern = posixpath.normpath(os.fspath(given).replace(os.sep, "/"))
    if not os.fspath(given) or pattern.startswith("/") or pattern.split("/")[0] == "..":
        raise InputError(f"{os.fspath(given)!r} is not a name inside the job's folder; to choose where files go, give to=")
    return pattern
