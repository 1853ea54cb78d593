"""The way in: a connection to one service."""
from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

from .connection.discovery import find_settings
from .connection.session import Session
from .errors import InputError, Unreachable
from .fields import PathName, Record, filter_terms, with_json_names
from .job import Job
from .listing import list_activities
from .submission import Submission

log = logging.getLogger("bes")


class Client:
    """Reads the same settings and profiles as the command `bes`. Threads may share a client.

    A call that gets no answer is tried again for `retry_seconds`, so it outlasts a restart of the service.
    """

    def __init__(
        self,
        *,
        profile: str | None = None,
        config: PathName | None = None,
        endpoint: str | None = None,
        retry_seconds: float = 120,
    ) -> None:
        self._session = Session(find_settings(config, profile, endpoint), retry_seconds)

    def __repr__(self) -> str:
        return f"<bes.Client of {self._session.url}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. Jobs go on, and a later call connects again."""
        self._session.close()

    def submit(
        self,
        *,
        inputs: PathName | Iterable[PathName] = (),
        data: PathName | Iterable[PathName] = (),
        skip: str | Iterable[str] = (),
        key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Submits a job with the fields of the JSON API, such as `command` and `cpus`, in camelCase or snake_case.

        `inputs` are files, folders and patterns to copy into the job's folder, less what `skip` and .besignore files name.
        `data` is stored once on the cluster, and linked into each job. With `key`, repeating the call gives the same job.
        """
        submission = Submission(self._session, {"inputs": inputs, "data": data, "skip": skip, "key": key, **fields})
        return Job(self._session, submission.send())

    def job(self, id: int | str) -> Job:
        """The job with this id, or with Slurm's id as in "slurm:4711"."""
        if not str(id) or "/" in str(id):
            raise InputError(f'"{id}" is not a job\'s id; give a number, or Slurm\'s id as in "slurm:4711"')
        record = self._session.call("GET", f"activities/{id}")
        return Job(self._session, record["id"])

    def jobs(self, *, limit: int | None = None, after: int | str | None = None, **terms: Any) -> list[Job]:
        """All jobs that the filter's terms select, or the first `limit` of them. A list of values means any of them."""
        found = list_activities(self._session, filter_terms(terms), limit, None if after is None else str(after))
        return [Job(self._session, record["id"], record) for record in found]

    def nodes(self, **terms: Any) -> list[Record]:
        """All nodes that the filter's terms select."""
        if with_json_names(terms).keys() & {"partitions", "clusterHistory"}:
            raise InputError("partitions and clusterHistory add nothing to a list of nodes; ask GET /api/v1/nodes for them")
        answer = self._session.call("GET", "nodes", query=filter_terms(terms))
        is_scheduler_away = answer.get("scheduler", {}).get("reachable") is False
        if is_scheduler_away and not answer["nodes"]:
            raise Unreachable("the service cannot reach its scheduler, so it cannot tell which nodes match; try again later")
        if is_scheduler_away:
            log.warning("the service cannot reach its scheduler, so this news of the nodes may be old")
        return list(answer["nodes"])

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
