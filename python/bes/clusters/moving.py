"""Moves a waiting job to a cluster that can start it now."""
from __future__ import annotations

import hashlib
import logging
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Error, ServiceError, Unreachable
from ..fields import Record
from ..files.destination import nanoseconds_of
from ..files.download import SmallFiles, download
from ..files.manifest import Entry, Manifest
from ..files.upload import MANIFEST_NAME, upload_inputs
from ..submission import with_site_names
from .asking import Cluster
from .copies import Place, awaits_confirmation, discard, find_copies, hand_over, submit_copy
from .offers import collect_offers

STDIN_NAME = ".bes-stdin"
# They pass through this machine's temporary folder, while the free place may be taken.
LARGEST_INPUTS = 1 << 30
# The job is being followed, so no cluster may hold that up for long.
ANSWER_SECONDS = 3
# The job may only have changed since we last heard of it.
PASSING_REFUSALS = ("not waiting in the queue", "is held", "cancelled")

log = logging.getLogger("bes")


@dataclass
class FetchedEntry(Entry):
    """Its local file has neither its name nor its mode."""

    listed_mode: int = 0

    @property
    def mode(self) -> int:
        return self.listed_mode


class Mover:
    """For one job. `caller` has the variables that the job was submitted with, if this program submitted it."""

    def __init__(self, candidates: Sequence[Cluster], caller: Any) -> None:
        self._candidates = list(candidates)
        self._caller = caller
        self._said: set[str] = set()

    def may_move(self, place: Place, record: Record) -> bool:
        has_others = any(cluster is not place.cluster for cluster in self._candidates)
        return has_others and record["state"] == "Pending" and not {"held", "unconfirmed"} & record.keys()

    def try_to_move(self, place: Place) -> None:
        """The job's record then says where it has gone. What keeps a job from moving is logged once."""
        try:
            job = place.order("export", **place.cluster.session.settings.site_names)
            if job["takesVariables"] and self._caller is None:
                raise Error("it takes variables from the program that submitted it")
            # Any program that moves this job must come to the same key.
            made_key = hashlib.sha256(f"{place.cluster.session.url} {place.id}{job['jsdl']}".encode()).hexdigest()
            job.setdefault("submitKey", made_key)
            target = self._choose(place, job)
            copy = target and self._make_copy(place, job, target)
            if copy and hand_over(place, copy):
                log.warning("moved %s to %s, where it fits now", place, copy)
        except Unreachable as error:
            self._say_once(f"{place} cannot move just now: {error}")
        except (Error, OSError) as error:
            if not any(words in str(error) for words in PASSING_REFUSALS):
                self._say_once(f"{place} cannot move: {error}")
                self._candidates = []

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            log.warning("%s", message)
        self._said.add(message)

    def _choose(self, place: Place, job: Record) -> Cluster | None:
        others = [cluster for cluster in self._candidates if cluster is not place.cluster]
        copies, failures = find_copies(others, job["submitKey"], ANSWER_SECONDS)
        for copy in copies:
            # A move that was cut short has its place already. Any other copy has used the key up.
            if _is_copy_for(place, copy.record):
                return copy.place.cluster
            others.remove(copy.place.cluster)
        others = [cluster for cluster in others if cluster not in failures]
        for offer in collect_offers(others, lambda one: _request_at(one, job), Manifest(), "no job moves there", ANSWER_SECONDS):
            if offer.fits_now and set(job["dataIds"]) <= set(offer.preview["storedData"]):
                return offer.cluster
            if offer.fits_now:
                self._say_once(f"{place} does not move to {offer.cluster.name}, which lacks its data")
        return None

    def _make_copy(self, place: Place, job: Record, target: Cluster) -> Place | None:
        with tempfile.TemporaryDirectory(prefix="bes-move-") as folder:
            manifest = _fetch_inputs(place, Path(folder))
            stdin = place.cluster.session.read(f"activities/{place.id}/files/{STDIN_NAME}") if job["hasStdin"] else None
            request = {**_request_at(target, job), "inputDigest": job.get("inputDigest")}
            request["inManifest"] = MANIFEST_NAME if manifest.entries else None
            request["in"] = [STDIN_NAME] if job["hasStdin"] else None
            request["caller"] = self._caller
            try:
                return _send_copy(target, submit_copy(target, request, job["submitKey"], place), manifest, stdin, place)
            except ServiceError as error:
                log.warning("%s does not move to %s: %s", place, target.name, error)
                self._candidates.remove(target)
                return None


def _is_copy_for(place: Place, record: Record) -> bool:
    return awaits_confirmation(record) and record.get("movedFrom", "").startswith(f"{place.id}@")


def _request_at(cluster: Cluster, job: Mapping[str, Any]) -> dict[str, Any]:
    names = cluster.session.settings.site_names
    return with_site_names({"jsdl": job["jsdl"]}, {field: names[field] for field in names.keys() - job["ownNames"]})


def _send_copy(target: Cluster, receipt: Record, manifest: Manifest, stdin: bytes | None, old: Place) -> Place:
    copy = Place(target, receipt["id"])
    session = target.session
    awaited = receipt.get("awaited", [])

    def send_stdin() -> None:
        with session.open("PUT", f"activities/{copy.id}/files/{STDIN_NAME}", [("mode", "600")], body=lambda: stdin) as answer:
            answer.read()

    if not _is_copy_for(old, copy.read()):
        raise ServiceError("it has had a job with the same key")
    try:
        if STDIN_NAME in awaited:
            session.retrying(send_stdin)
        if MANIFEST_NAME in awaited:
            upload_inputs(session, copy.id, manifest)
    except BaseException:
        discard(copy)
        raise
    return copy


def _fetch_inputs(place: Place, folder: Path) -> Manifest:
    """So the job keeps its files as they were when it was submitted. No local file is called by a name from the service."""
    session = place.cluster.session
    listed = session.call("GET", f"activities/{place.id}/files")["files"]
    # The service makes the links to a job's data, and only those lead out of the job's folder.
    entries = [entry for entry in listed if not entry.get("target", "").startswith("/")]
    if sum(entry.get("size", 0) for entry in entries) > LARGEST_INPUTS:
        raise Error("at most 1 GiB of inputs move with a job")
    small_files = SmallFiles(session, place.id, entries)
    manifest = Manifest()
    for number, entry in enumerate(entries):
        name, kind, target = entry["name"], entry["kind"], entry.get("target", "")
        if kind == "other" or "\N{REPLACEMENT CHARACTER}" in name + target:
            raise Error(f"its input {name!r} cannot be read")
        local = folder / str(number)
        with open(local, "wb") as stream:
            content = small_files.take(entry) if kind == "file" else b""
            if content is None:
                download(session, place.id, name, stream)
            else:
                stream.write(content)
        os.utime(local, ns=(nanoseconds_of(entry), nanoseconds_of(entry)))
        manifest.add([FetchedEntry(name, kind, local, local.stat(), target, listed_mode=int(entry["mode"], 8))])
    return manifest
