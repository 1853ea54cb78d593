"""A job can have a copy at several clusters, all with one submit key, and at most one of them ever runs.

docs/architecture.md has the rules, which the command bes follows too. So either can complete what the other has begun.
"""
from __future__ import annotations

import contextlib
import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import Error, ServiceError, Unreachable
from ..fields import Record
from ..listing import list_activities
from .asking import FIRST_ANSWER_SECONDS, Cluster, ask_each
from .plain import is_plain

# A service that does not answer is left after this long, since other clusters can take the job.
COPY_SECONDS = 15.0
RETRY_SECONDS = 1.0

log = logging.getLogger("bes")


class Place(NamedTuple):
    cluster: Cluster
    id: int

    def __str__(self) -> str:
        return f"{self.id}@{self.cluster.name}"

    def read(self) -> Record:
        return self.cluster.session.call("GET", f"activities/{self.id}")

    def order(self, action: str, **fields: Any) -> Record:
        return self.cluster.session.call("POST", f"activities/{self.id}/{action}", fields=fields)


class Copy(NamedTuple):
    place: Place
    record: Record


def split_cluster_id(text: str) -> tuple[str, str] | None:
    found = re.fullmatch(r"(\d+|slurm:[^@]+|ref:[^@]+)@(.+)", text)
    return (found[1], found[2]) if found else None


def awaits_confirmation(record: Record) -> bool:
    return bool(record.get("unconfirmed")) and "ended" not in record


def is_successor(left: Record, copy: Record) -> bool:
    return "copyId" in copy and left.get("successor") == copy["copyId"] and is_from(copy, left["id"])


def is_from(copy: Record, id: int) -> bool:
    return str(copy.get("movedFrom")).startswith(f"{id}@")


def follow_moves(place: Place, record: Record, read: Callable[[Place], Record] = Place.read) -> Copy:
    """Where the job is now, as far as we have profiles for its clusters. This changes nothing at any service."""
    profiles = place.cluster.profiles
    seen = {place}
    while (parts := split_cluster_id(record.get("movedTo", ""))) and parts[0].isdigit() and profiles.has(parts[1]):
        left = record
        place = Place(profiles.named(parts[1]), int(parts[0]))
        record = read(place)
        if not is_successor(left, record) or place in seen:
            raise Error(f"a job has moved to {place}, but your profile of that name has another job with that id")
        seen.add(place)
    return Copy(place, record)


def find_copies(
    clusters: Sequence[Cluster], key: str, first_seconds: float = FIRST_ANSWER_SECONDS
) -> tuple[list[Copy], dict[Cluster, Error]]:
    """The earliest comes first. The clusters that did not answer are given too."""

    def ask(cluster: Cluster) -> list[Record]:
        try:
            return list_activities(cluster.session, [("submitKey", key)], limit=1)
        except ServiceError as error:
            if is_plain(cluster.session, error):
                return []
            raise

    answers, failures = ask_each(clusters, ask, first_seconds)
    copies: dict[tuple[str, str], Copy] = {}
    for cluster, records in answers.items():
        for record in records:
            # Two profiles may name one service.
            order = (record["submitted"], record.get("copyId", f"{cluster.session.url} {record['id']}"))
            copies.setdefault(order, Copy(Place(cluster, record["id"]), record))
    return [copies[order] for order in sorted(copies)], failures


def submit_copy(cluster: Cluster, request: Mapping[str, Any], key: str, moved_from: Place | None = None) -> Record:
    """Makes an unconfirmed copy, or finds the one that the key has made. After Unreachable there may be one that never runs."""
    fields = {**request, "awaitConfirmation": True, "movedFrom": moved_from and str(moved_from)}
    session = cluster.session

    def attempt() -> Record:
        return session.call_once("POST", "activities", fields=fields, key=key, seconds=COPY_SECONDS)

    return session.retrying(attempt, time.monotonic() + RETRY_SECONDS)


def discard(copy: Place) -> None:
    """Leaves a copy alone if it has been confirmed. A copy that cannot be reached expires by itself."""
    with contextlib.suppress(Error):
        path = f"activities/{copy.id}/withdraw"
        copy.cluster.session.call_once("POST", path, fields={"onlyIfUnconfirmed": True}, seconds=COPY_SECONDS)


def upload_to_copy(copy: Place, upload: Callable[[], None], submit: Callable[[], Record]) -> None:
    """Another program may be sending the same inputs."""
    try:
        upload()
    except ServiceError:
        if submit().get("awaited") or "ended" in copy.read():
            raise


def withdraw_for(old: Place, copy: Place, deadline: float | None = None) -> bool:
    """Withdraws `old` in favour of `copy`, which the caller then confirms. If `old` stays, the copy is discarded."""
    made = copy.read()
    if made.get("unconfirmed") and "ended" in made:
        return False
    session = old.cluster.session
    fields = {"movedTo": str(copy), "successor": made["copyId"]}

    def attempt() -> Record:
        return session.call_once("POST", f"activities/{old.id}/withdraw", fields=fields, seconds=COPY_SECONDS)

    try:
        if session.retrying(attempt, deadline).get("successor") == made["copyId"]:
            return True
    except ServiceError as error:
        if error.code != "wrong-state":
            raise Unreachable(f"{old} may or may not have been withdrawn: {error}") from None
    discard(copy)
    return False
