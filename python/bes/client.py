"""The way in: a connection to one service, or to several."""
from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .clusters.asking import Answers, Cluster, Profiles, joined, with_failures
from .clusters.copies import Place, split_cluster_id
from .clusters.offers import Offer
from .clusters.placing import Placer, WentToPlainService
from .clusters.plain import ID_PREFIX, PlainService, is_plain
from .connection.discovery import find_settings
from .connection.session import Session
from .connection.settings import TOP_PROFILE
from .dependencies import has_slurms_dependency, take_cluster_of_dependencies
from .errors import InputError, NoProfileChosen, ServiceError, Unreachable
from .fields import PathName, Record, as_list, filter_terms, with_json_names
from .job import Job
from .listing import list_activities
from .plain_job import PlainJob
from .submission import Submission

Item = TypeVar("Item")
log = logging.getLogger("bes")


class Client:
    """Reads the same settings and profiles as the command `bes`. Threads may share a client.

    With profile="all" or a list of profiles, the calls that give lists ask all of those clusters at once.
    A call that gets no answer is tried again for `retry_seconds`, so it outlasts a restart of the service.
    """

    def __init__(
        self,
        *,
        profile: str | Sequence[str] | None = None,
        config: PathName | None = None,
        endpoint: str | None = None,
        retry_seconds: float = 120,
    ) -> None:
        self._profiles = Profiles(config, retry_seconds)
        self._several = self._profiles.several(profile)
        # The clusters that a job may go to, if not all.
        self._candidates = self._several
        if self._several and endpoint:
            raise InputError("endpoint names one service, so it does not go with several profiles")
        self._own: Cluster | NoProfileChosen | None = None
        if self._several:
            return
        try:
            settings = find_settings(config, str(profile) if profile else None, endpoint)
        except NoProfileChosen as error:
            # A job that may go anywhere needs no default, and nor does an id with its cluster.
            self._own = error
            return
        name = settings.profile or TOP_PROFILE if settings.is_profiles_service else ""
        self._own = Cluster(self._profiles, name, Session(settings, retry_seconds))
        if name:
            self._profiles.made[name] = self._own
        if profile or endpoint:
            self._candidates = [self._own]

    @property
    def _home(self) -> Cluster:
        if isinstance(self._own, Cluster):
            return self._own
        cure = 'make a Client with one profile, write an id as in "17@north", or submit with anywhere=True'
        raise self._own or InputError(f"this call is for one cluster, and this client has several; {cure}")

    @property
    def _session(self) -> Session:
        return self._home.session

    def __repr__(self) -> str:
        return f"<bes.Client of {self._own.session.url if isinstance(self._own, Cluster) else 'several clusters'}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. Jobs go on, and a later call connects again."""
        for cluster in [self._own, *self._profiles.made.values()]:
            if isinstance(cluster, Cluster):
                cluster.close()

    def submit(
        self,
        *,
        inputs: PathName | Iterable[PathName] = (),
        data: PathName | Iterable[PathName] = (),
        skip: str | Iterable[str] = (),
        key: str | None = None,
        anywhere: bool = False,
        **fields: Any,
    ) -> Job:
        """Submits a job with the fields of the JSON API, such as `command` and `cpus`, in camelCase or snake_case.

        `inputs` are files, folders and patterns to copy into the job's folder, less what `skip` and .besignore files name.
        `data` is stored once on the cluster, and linked into each job. With `key`, repeating the call gives the same job.
        With `anywhere`, the job goes to the cluster where it starts soonest.
        """
        given = with_json_names({"inputs": inputs, "data": data, "skip": skip, "key": key, **fields})
        candidates = self._clusters_for(given, anywhere)
        submission = Submission(None, given)
        if anywhere:
            try:
                place = Placer(candidates, submission).place()
            except WentToPlainService as placed:
                return PlainJob(placed.cluster, placed.id)
        else:
            place = Place(candidates[0], submission.at(candidates[0].session).send())
        job = self._job_at(place.cluster, place.id)
        job._candidates = candidates if anywhere else self._several
        job._submission = submission
        return job

    def _clusters_for(self, fields: dict[str, Any], anywhere: bool) -> Sequence[Cluster]:
        own = self._own if isinstance(self._own, Cluster) else None
        candidates = (self._candidates or self._profiles.all()) if anywhere else self._several or []
        has_choice = anywhere and len(candidates) > 1
        if has_choice and has_slurms_dependency(fields):
            raise InputError("a dependency names Slurm's jobs, and not their cluster; with anywhere, give after=")
        home = take_cluster_of_dependencies(fields, self._profiles, None if has_choice else own)
        if home is None:
            return candidates if anywhere else [self._home]
        # The job may be another client's, which may have another login.
        known = [one for one in candidates if one.name == home.name and one.session.url == home.session.url]
        if own and own.session.url == home.session.url:
            known = known or [own]
        if not known and self._candidates:
            raise InputError(f"the job depends on a job at {home.name}, so it must go there; use a Client with that profile")
        return known or [home]

    def compare(self, *, anywhere: bool = True, **fields: Any) -> Answers[Record]:
        """How the clusters compare for `submit(anywhere=True, **fields)`, with the best one first. Nothing is submitted."""
        given = with_json_names(fields)
        return _records_of(Placer(self._clusters_for(given, anywhere), Submission(None, given)).compare())

    def fit(self, **needs: Any) -> Answers[Record]:
        """Whether a job with these needs fits now, later or never, and its expected wait, at each of this client's clusters."""
        submission = Submission(None, {"command": ["true"], **needs})
        return _records_of(Placer(self._several or [self._home], submission).compare())

    def _job_at(self, cluster: Cluster, id: int, listed: Record | None = None) -> Job:
        job = Job(cluster.session, id, listed, cluster)
        job._candidates = self._several
        return job

    def job(self, id: int | str) -> Job:
        """The job with this id, such as 17 or "17@north", or with Slurm's id as in "slurm:4711"."""
        own_id, name = split_cluster_id(str(id)) or (str(id), "")
        cluster = self._profiles.named(name) if name else self._home
        if own_id.startswith(ID_PREFIX):
            return PlainJob(cluster, own_id)
        if not own_id or "/" in own_id:
            raise InputError(f'"{id}" is not a job\'s id; give a number, or Slurm\'s id as in "slurm:4711"')
        record = cluster.session.call("GET", f"activities/{own_id}")
        job = self._job_at(cluster, record["id"])
        job._take(record)
        return job

    def _ask(self, question: Callable[[Cluster], Iterable[Item]]) -> Answers[Item]:
        return joined(self._several, question) if self._several else Answers(question(self._home))

    def _ask_for_records(self, question: Callable[[Cluster], Iterable[Record]]) -> Answers[Record]:
        if not self._several:
            return self._ask(question)
        return self._ask(lambda cluster: [Record(record, cluster=cluster.name) for record in question(cluster)])

    def jobs(self, *, limit: int | None = None, after: int | str | None = None, **terms: Any) -> Answers[Job]:
        """All jobs that the filter's terms select, or the first `limit` of them. A list of values means any of them.

        From several clusters they come in the order in which they were submitted.
        """
        named = with_json_names(terms)
        if self._several and (after is not None or named.keys() & {"sort", "array", "latestOf", "changedAfter"}):
            raise InputError("after, sort, array, latestOf and changedAfter are for one cluster; use a Client with its profile")

        def jobs_at(cluster: Cluster) -> list[Job]:
            try:
                found = list_activities(cluster.session, filter_terms(terms), limit, None if after is None else str(after))
            except ServiceError as error:
                if named or not is_plain(cluster.session, error):
                    raise
                return [PlainJob(cluster, id) for id in PlainService(cluster.session).job_ids()]
            return [self._job_at(cluster, record["id"], record) for record in found]

        jobs = self._ask(jobs_at)
        if self._several:
            jobs.sort(key=lambda job: str(job._record.get("submitted")), reverse=bool(named.get("newestFirst")))
            jobs[:] = jobs[:limit]
        return jobs

    def nodes(self, **terms: Any) -> Answers[Record]:
        """All nodes that the filter's terms select."""
        if with_json_names(terms).keys() & {"partitions", "clusterHistory"}:
            raise InputError("partitions and clusterHistory add nothing to a list of nodes; ask GET /api/v1/nodes for them")
        return self._ask_for_records(lambda cluster: _nodes_at(cluster.session, filter_terms(terms)))

    def partitions(self) -> Answers[Record]:
        return self._ask_for_records(lambda cluster: list(cluster.session.call("GET", "partitions")["partitions"]))

    def report(self, **terms: Any) -> Answers[Record]:
        """The rows of a report. `terms` are the parameters of GET /api/v1/report, such as by="project"."""
        query = filter_terms({**terms, "by": ",".join(as_list(terms.get("by"))) or None})
        return self._ask_for_records(lambda cluster: _report_rows(cluster, query))

    def whoami(self) -> Record:
        return self._session.call("GET", "whoami")

    def data(self) -> list[Record]:
        """The data that is stored on the cluster."""
        return list(self._session.call("GET", "data")["data"])

    def remove_data(self, id: str) -> None:
        """Deletes stored data, unless an unfinished job needs it."""
        if not isinstance(id, str) or not id.isalnum():
            raise InputError(f"{id!r} is not the id of stored data; take one from client.data()")
        self._session.delete(f"data/{id}")


def _records_of(offers: list[Offer]) -> Answers[Record]:
    """A cluster that cannot run the job has answered, and one that gave any other error has not."""
    def has_failed(offer: Offer) -> bool:
        return offer.error is not None and not offer.can_never_run and getattr(offer.error, "code", "") != "not-accepting"

    failures = {offer.cluster: offer.error for offer in offers if offer.error and has_failed(offer)}
    return with_failures([offer.record() for offer in offers if not has_failed(offer)], failures, len(offers))


def _nodes_at(session: Session, terms: list[tuple[str, str]]) -> list[Record]:
    try:
        answer = session.call("GET", "nodes", query=terms)
    except ServiceError as error:
        if terms or not is_plain(session, error):
            raise
        return PlainService(session).nodes()
    is_scheduler_away = answer.get("scheduler", {}).get("reachable") is False
    if is_scheduler_away and not answer["nodes"]:
        raise Unreachable("the service cannot reach its scheduler, so it cannot tell which nodes match; try again later")
    if is_scheduler_away:
        log.warning("the service cannot reach its scheduler, so this news of the nodes may be old")
    return list(answer["nodes"])


def _report_rows(cluster: Cluster, query: list[tuple[str, str]]) -> list[Record]:
    report = cluster.session.call("GET", "report", query=query)
    for gap in report.get("gaps", []):
        log.warning("%s: jobs may be missing from %s until %s: %s", cluster.name, gap["since"], gap["until"], gap["why"])
    return list(report["rows"])
