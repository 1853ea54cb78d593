"""Moves a waiting job to a cluster that can start it now."""
from __future__ import annotations

import functools
import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Error, ServiceError, Unreachable
from ..fields import Record
from ..files.destination import nanoseconds_of
from ..files.download import SmallFiles, download
from ..files.manifest import Entry, Manifest
from ..files.upload import MANIFEST_NAME, upload_inputs
from ..submission import Submission, with_site_names
from .asking import Cluster, TooSlow
from .copies import Place, awaits_confirmation, discard, find_copies, is_from, submit_copy, upload_to_copy, withdraw_for
from .offers import collect_offers

STDIN_NAME = ".bes-stdin"
# They pass through this machine's temporary folder, while the free place may be taken.
LARGEST_INPUTS = 1 << 30
# The job is being followed, so no cluster may hold that up for long.
ANSWER_SECONDS = 3
# A cluster that was too slow is not asked again at once.
REST_SECONDS = 20
WITHDRAWAL_SECONDS = 120

log = logging.getLogger("bes")


@dataclass
class FetchedEntry(Entry):
    """Its local file has neither its name nor its mode."""

    listed_mode: int = 0

    @property
    def mode(self) -> int:
        return self.listed_mode


class Mover:
    """For one job. With the `submission` that made the job, no cluster is trusted to say what the job is."""

    def __init__(self, candidates: Sequence[Cluster], submission: Submission | None) -> None:
        self._candidates = list(candidates)
        self._submission = submission
        self._silent_until: dict[Cluster, float] = {}
        self._copies: set[Place] = set()
        self._said: set[str] = set()

    def may_move(self, place: Place, record: Record) -> bool:
        has_others = any(cluster is not place.cluster for cluster in self._candidates)
        return has_others and record["state"] == "Pending" and not {"held", "unconfirmed", "cancelRequested"} & record.keys()

    def try_to_move(self, place: Place, deadline: float) -> Place | None:
        """Gives the copy that the job has been withdrawn for, which has yet to be confirmed."""
        try:
            job = self._export(place)
            copy = job and self._make_copy(place, job)
            if not job or not copy:
                return None
            if self._export(place) not in (job, None):
                self._candidates.remove(copy.cluster)
            elif withdraw_for(place, copy, min(deadline, time.monotonic() + WITHDRAWAL_SECONDS)):
                self._copies.discard(copy)
                self.discard_copies()
                log.warning("moved %s to %s, where it fits now", place, copy)
                return copy
        except Unreachable as error:
            self._say_once(f"{place} cannot move just now: {error}")
        except (Error, OSError) as error:
            self._say_once(f"{place} cannot move: {str(error).rpartition('stays where it is: ')[2]}")
            self._candidates = []
        return None

    def discard_copies(self) -> None:
        """For a job that has begun or ended where it was."""
        while self._copies:
            discard(self._copies.pop())

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            log.warning("%s", message)
        self._said.add(message)

    def _export(self, place: Place) -> Record | None:
        """None if the job has only changed since we last heard of it."""
        session = place.cluster.session
        try:
            job = session.call_once("POST", f"activities/{place.id}/export", fields=session.settings.site_names)
        except ServiceError as error:
            if "not waiting in the queue" in str(error) or not self.may_move(place, place.read()):
                return None
            raise
        if job["takesVariables"] and self._submission is None:
            raise Error("it takes variables from the program that submitted it")
        if job["wasUpdated"] and self._submission is not None:
            raise Error(f'it has been changed since its submit; client.job("{place}").wait(move=True) moves it as it is now')
        # Any program that moves this job must come to the same key.
        job.setdefault("submitKey", hashlib.sha256(f"{session.url} {place.id}{job['jsdl']}".encode()).hexdigest())
        return job

    def _request_at(self, cluster: Cluster, job: Record) -> dict[str, Any]:
        if self._submission is not None:
            return self._submission.at(cluster.session).request()
        names = cluster.session.settings.site_names
        return with_site_names({"jsdl": job["jsdl"]}, {field: names[field] for field in names.keys() - job["ownNames"]})

    def _rest(self, cluster: Cluster, error: Error | None) -> None:
        if isinstance(error, TooSlow):
            self._silent_until[cluster] = time.monotonic() + REST_SECONDS

    def _open_clusters(self, place: Place, job: Record) -> list[Cluster]:
        """Those that answer, and where the job's key is unused or belongs to a move that was cut short."""
        now = time.monotonic()
        others = [one for one in self._candidates if one is not place.cluster and self._silent_until.get(one, now) <= now]
        copies, failures = find_copies(others, job["submitKey"], ANSWER_SECONDS)
        for cluster, error in failures.items():
            self._rest(cluster, error)
        for copy in copies:
            if awaits_confirmation(copy.record) and is_from(copy.record, place.id):
                self._copies.add(copy.place)
            else:
                others.remove(copy.place.cluster)
        return [cluster for cluster in others if cluster not in failures]

    def _choose(self, place: Place, job: Record, clusters: list[Cluster], asks_scheduler: bool = False) -> Cluster | None:
        def request_for(cluster: Cluster) -> dict[str, Any]:
            return {**self._request_at(cluster, job), "askScheduler": asks_scheduler}

        for offer in collect_offers(clusters, request_for, Manifest(), "no job moves there", ANSWER_SECONDS, job["submitKey"]):
            if offer.fits_now and set(job["dataIds"]) <= set(offer.preview["storedData"]):
                return offer.cluster
            self._rest(offer.cluster, offer.error)
            why = "it lacks its data" if offer.fits_now else offer.refusal
            if why and not isinstance(offer.error, Unreachable):
                self._say_once(f"{place} does not move to {offer.cluster.name}: {why}")
                if asks_scheduler and offer.refusal:
                    self._candidates.remove(offer.cluster)
        return None

    def _make_copy(self, place: Place, job: Record) -> Place | None:
        """The copy has all of its inputs. None if no cluster takes it."""
        target = self._choose(place, job, self._open_clusters(place, job))
        # The job must not lose its place in the queue for a cluster whose scheduler would refuse it.
        if target is None or not self._choose(place, job, [target], asks_scheduler=True):
            return None
        with tempfile.TemporaryDirectory(prefix="bes-move-") as folder:
            manifest = _fetch_inputs(place, Path(folder))
            request = self._request_at(target, job)
            stdin = None
            if self._submission is None:
                stdin = place.cluster.session.read(f"activities/{place.id}/files/{STDIN_NAME}") if job["hasStdin"] else None
                request.update({"inputDigest": job.get("inputDigest"), "in": [STDIN_NAME] if job["hasStdin"] else None})
            elif _contents_of(manifest) != _contents_of(self._submission.manifest):
                raise Error("its inputs there are not as they were sent")
            request["inManifest"] = MANIFEST_NAME if manifest.entries else None
            # The room may have been taken meanwhile.
            if not self._choose(place, job, [target]):
                return None
            submit = functools.partial(submit_copy, target, request, job["submitKey"], place)
            try:
                return self._send(place, submit, target, manifest, stdin)
            except ServiceError as error:
                log.warning("%s does not move to %s: %s", place, target.name, error)
                self._candidates.remove(target)
                return None

    def _send(self, old: Place, submit: Callable[[], Record], target: Cluster, manifest: Manifest, stdin: bytes | None) -> Place:
        receipt = submit()
        copy = Place(target, receipt["id"])
        session = target.session
        if not is_from(copy.read(), old.id):
            raise ServiceError("it has had a job with the same key")
        self._copies.add(copy)

        def send_stdin() -> None:
            path = f"activities/{copy.id}/files/{STDIN_NAME}"
            with session.open("PUT", path, [("mode", "600")], body=lambda: stdin) as answer:
                answer.read()

        def upload() -> None:
            if STDIN_NAME in receipt.get("awaited", []):
                session.retrying(send_stdin)
            if MANIFEST_NAME in receipt.get("awaited", []):
                upload_inputs(session, copy.id, manifest)

        upload_to_copy(copy, upload, submit)
        return copy


def _contents_of(manifest: Manifest) -> dict[str, bytes]:
    """Less its folders and its data."""
    entries = (entry for entry in manifest.entries.values() if entry.kind != "folder" and not manifest.is_data(entry.name))
    return {entry.name: entry.sha256.encode() if entry.kind == "file" else entry.identity() for entry in entries}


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
