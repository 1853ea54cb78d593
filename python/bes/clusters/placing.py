"""Sends a new job to the best of several clusters, once."""
from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence

from ..errors import Error, NoCluster, ServiceError, Unreachable
from ..fields import Record
from ..submission import Submission
from .asking import Cluster
from .copies import (
    Copy, Place, awaits_confirmation, discard, find_copies, follow_moves, is_successor, submit_copy, upload_to_copy, withdraw_for
)
from .offers import Offer, collect_offers
from .plain import PlainService

# After this long a job counts as accepted by its scheduler, and stays where it is.
SCHEDULER_SECONDS = 5
LOCK_SECONDS = 30
MOST_LOOKS = 20

log = logging.getLogger("bes")
# Keeps this program's threads from choosing at the same moment, and so from all choosing the same free place.
_choosing = threading.Lock()
_choices_made = 0


class WentToPlainService(Exception):
    """Ends the placing, since such a service has no copies to confirm or to move."""

    def __init__(self, cluster: Cluster, id: str) -> None:
        self.cluster = cluster
        self.id = id


class Placer:
    def __init__(self, candidates: Sequence[Cluster], submission: Submission) -> None:
        self._candidates = candidates
        self._submission = submission
        self._untried = list(candidates)
        self._reasons: list[str] = []
        # The unconfirmed copy that we know to have all of its inputs.
        self._ready: Place | None = None

    def compare(self) -> list[Offer]:
        submission = self._submission
        needs_besd = "only besd has submit keys" if submission.users_key else ""
        return collect_offers(self._untried, lambda one: submission.at(one.session).request(), submission.manifest, needs_besd)

    def place(self) -> Place:
        try:
            if self._submission.users_key is None:
                return self._confirm(self._send_to_best(None))
            for _ in range(MOST_LOOKS):
                if place := self._settle_key():
                    return place
        except Unreachable as error:
            if self._submission.users_key or self._ready is None:
                raise
            raise Unreachable(f'{error}; to have the job only once, repeat the call with key="{self._submission.key}"') from None
        raise NoCluster("the clusters do not agree on the job with this key, and it has not run; repeat the call")

    def _pass_over(self, cluster: Cluster, why: object) -> None:
        self._reasons.append(f"{cluster.name}: {why}")
        log.warning("passed over %s: %s", cluster.name, why)
        if cluster in self._untried:
            self._untried.remove(cluster)

    def _submit_at(self, cluster: Cluster, moved_from: Place | None = None) -> Record:
        return submit_copy(cluster, self._submission.at(cluster.session).request(), self._submission.key, moved_from)

    def _submit_to_best(self, offers: list[Offer], moved_from: Place | None) -> tuple[Offer, Record]:
        for offer in offers:
            cluster = offer.cluster
            try:
                if offer.is_plain and moved_from:
                    self._pass_over(cluster, "it is not besd, so no job can move there")
                elif offer.is_plain:
                    request = self._submission.at(cluster.session).request()
                    raise WentToPlainService(cluster, PlainService(cluster.session).submit(request))
                else:
                    return offer, self._submit_at(cluster, moved_from)
            except Error as error:
                if offer.is_plain and isinstance(error, Unreachable):
                    raise Unreachable(f"{error}; the job may be at {cluster.name}, so it was sent nowhere else") from None
                self._pass_over(cluster, error)
        raise NoCluster("no cluster can take the job, and it has not run: " + "; ".join(self._reasons))

    def _usable_offers(self) -> list[Offer]:
        offers = self.compare()
        for offer in offers:
            if offer.refusal:
                self._pass_over(offer.cluster, offer.refusal)
        return [offer for offer in offers if not offer.refusal]

    def _choose_and_submit(self, moved_from: Place | None) -> tuple[Offer, Record]:
        """A slow cluster is waited for only before the lock is taken."""
        global _choices_made
        choices_before = _choices_made
        offers = self._usable_offers()
        is_locked = _choosing.acquire(timeout=LOCK_SECONDS)
        try:
            return self._submit_to_best(offers if _choices_made == choices_before else self._usable_offers(), moved_from)
        finally:
            _choices_made += 1
            if is_locked:
                _choosing.release()

    def _upload(self, cluster: Cluster, receipt: Record, moved_from: Place | None) -> None:
        submission = self._submission.at(cluster.session)
        copy = Place(cluster, receipt["id"])
        upload_to_copy(copy, lambda: submission.upload(receipt), lambda: self._submit_at(cluster, moved_from))

    def _send_to_best(self, moved_from: Place | None) -> Place:
        """The job then has all of its inputs, and is unconfirmed."""
        while True:
            offer, receipt = self._choose_and_submit(moved_from)
            place = Place(offer.cluster, receipt["id"])
            try:
                self._upload(offer.cluster, receipt, moved_from)
            except BaseException as error:
                discard(place)
                if not isinstance(error, (ServiceError, Unreachable)):
                    raise
                self._pass_over(offer.cluster, error)
                continue
            self._untried.remove(offer.cluster)
            for ignored in receipt.get("ignored", []):
                log.warning("job %s: the service ignores %s", place, ignored)
            log.info("chose %s: %s", offer.cluster.name, offer.prospects())
            self._ready = place
            return place

    def _confirm(self, place: Place) -> Place:
        place.order("confirm")
        return self._see_accepted(place)

    def _see_accepted(self, place: Place) -> Place:
        """The scheduler judges a job only after besd has taken it. If it refuses, the job goes to the next cluster."""
        refusal = _refusal_by_scheduler(place)
        if not refusal:
            return place
        self._pass_over(place.cluster, refusal)
        copy = self._send_to_best(place)
        return self._confirm(copy) if withdraw_for(place, copy) else place

    def _settle_key(self) -> Place | None:
        """One look at all clusters, and the step that it calls for. None until the job is placed."""
        key = self._submission.key
        copies, failures = find_copies(self._candidates, key)
        if not all(copy.record.get("unconfirmed") for copy in copies):
            return self._resume(copies)
        if failures:
            problems = "; ".join(f"{cluster.name}: {error}" for cluster, error in failures.items())
            cure = "repeat the call later or, if the job has never gone there, leave that profile out"
            raise Unreachable(f'{problems}; the job with the key "{key}" may be there, so it was not started elsewhere; {cure}')
        live = []
        for place, record in copies:
            if awaits_confirmation(record) and "movedFrom" in record:
                raise NoCluster(f'the key "{key}" belongs to a job that is moving from {record["movedFrom"]}; add that profile')
            if awaits_confirmation(record):
                live.append(place)
            elif place.cluster in self._untried:
                self._pass_over(place.cluster, "an earlier try with this key was given up there")
        if live == [self._ready]:
            return self._confirm(live[0])
        # Programs with the same key may have chosen different clusters. All of them keep the earliest copy.
        for later in live[1:]:
            discard(later)
        if not live:
            self._send_to_best(None)
        elif live[0] != self._ready:
            self._repeat_at(live[0].cluster)
            self._ready = live[0]
        return None

    def _repeat_at(self, cluster: Cluster) -> None:
        """Sends any inputs that are missing. The service refuses if the key was used for another job."""
        self._upload(cluster, self._submit_at(cluster), None)
        if cluster in self._untried:
            self._untried.remove(cluster)

    def _resume(self, copies: list[Copy]) -> Place:
        """Some copy has been confirmed, so the job is at the end of that copy's moves."""
        confirmed = [copy for copy in copies if not copy.record.get("unconfirmed")]
        for place, record in confirmed:
            if "movedFrom" not in record:
                self._repeat_at(place.cluster)
        used_up = {copy.place.cluster for copy in copies if "ended" in copy.record}
        self._untried = [cluster for cluster in self._untried if cluster not in used_up]
        current = confirmed[0]
        for _ in copies:
            current = next((copy for copy in copies if is_successor(current.record, copy.record)), current)
        last, job = follow_moves(*current)
        if awaits_confirmation(job):
            last.order("confirm")
        # besd may have stopped in the middle of a withdrawal, which then left the job cancelled.
        may_be_half_withdrawn = job["state"] == "Cancelled" and not {"cancelRequested", "withdrawn"} & job.keys()
        # Another program may be moving the job, or _see_accepted will.
        may_move = job["state"] == "Pending" or "withdrawn" in job or _was_refused(job)
        for place, record in copies:
            if place == last or not awaits_confirmation(record):
                continue
            if "movedFrom" in record and may_be_half_withdrawn and withdraw_for(last, place):
                return self._confirm(place)
            if "movedFrom" not in record or not may_move:
                discard(place)
        return self._see_accepted(last) if _was_refused(job) else last


def _was_refused(job: Record) -> bool:
    has_reached_scheduler = "started" in job or "localId" in job
    return job["state"] == "Failed" and job.get("reason") in ("start-failed", "elements") and not has_reached_scheduler


def _refusal_by_scheduler(place: Place) -> str:
    """The scheduler's words, if it refuses the job. Of an array, the first element tells."""
    give_up = time.monotonic() + SCHEDULER_SECONDS
    latest: dict[int, Record] = {}
    cursor = "0"
    while time.monotonic() < give_up:
        terms = [("ids", f"{place.id}-{place.id + 1}"), ("changedAfter", cursor), ("wait", "1")]
        try:
            news = place.cluster.session.call_once("GET", "activities", query=terms, seconds=SCHEDULER_SECONDS)
        except Unreachable:
            break
        cursor = news["changeCursor"]
        latest.update((job["id"], job) for job in news["activities"])
        if place.id not in latest or not news.get("scheduler", {}).get("reachable"):
            break
        whole = latest[place.id]
        first = latest[max(latest)] if "arraySize" in whole else whole
        if _was_refused(whole) and _was_refused(first):
            return str(first["reasonText"])
        if not _was_refused(first) and ("localId" in first or first.get("reasonText") != "waiting for its turn"):
            break
    return ""
