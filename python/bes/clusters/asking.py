"""The services that the user's profiles name, and asking them all at once."""
from __future__ import annotations

import logging
import queue
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from ..connection.discovery import find_settings, profile_names, variable
from ..connection.session import Session, hurry_this_thread
from ..errors import Error, ServiceError, SettingsError, Unreachable
from ..fields import PathName

# How long the others wait for a slow cluster.
SLOWNESS_SECONDS = 3.0
FIRST_ANSWER_SECONDS = 30.0

Result = TypeVar("Result")
log = logging.getLogger("bes")


class TooSlow(Unreachable):
    """The cluster was given up, since the others had answered."""


class Cluster:
    """One profile. Its settings are read at its first use, so that one profile's trouble stays its own.

    The name is empty for a service that an endpoint or $BES_URL has chosen in place of a profile's.
    """

    def __init__(self, profiles: Profiles, name: str, session: Session | None = None) -> None:
        self.profiles = profiles
        self.name = name
        self._session = session

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = Session(find_settings(self.profiles.config, self.name, None), self.profiles.retry_seconds)
        return self._session

    def close(self) -> None:
        if self._session is not None:
            self._session.close()


class Profiles:
    """All profiles of one settings file."""

    def __init__(self, config: PathName | None, retry_seconds: float) -> None:
        self.config = config
        self.retry_seconds = retry_seconds
        self.made: dict[str, Cluster] = {}

    def has(self, name: str) -> bool:
        return name in self.made or name in profile_names(self.config)

    def named(self, name: str) -> Cluster:
        if not self.has(name):
            known = ", ".join(profile_names(self.config)) or "none"
            raise SettingsError(f'there is no profile "{name}"; the settings have: {known}')
        return self.made.setdefault(name, Cluster(self, name))

    def all(self) -> list[Cluster]:
        names = profile_names(self.config)
        if not names:
            raise SettingsError("found no settings, and so no profiles; run python -m bes login HOST for each cluster")
        return [self.named(name) for name in names]

    def several(self, profile: str | Sequence[str] | None) -> list[Cluster] | None:
        """The clusters that "all", "north,south" or a list stands for. None for a single profile's name."""
        chosen = variable("BES_PROFILE") if profile is None else profile
        if isinstance(chosen, str):
            if (chosen != "all" and "," not in chosen) or chosen in profile_names(self.config):
                return None
            if chosen == "all":
                return self.all()
            chosen = re.findall(r"[^,\s]+", chosen)
        if not chosen:
            raise SettingsError("profile names no cluster; give a name, a list of names, or all")
        return [self.named(name) for name in dict.fromkeys(chosen)]


class Answers(list[Result], Generic[Result]):
    """A list from one cluster or several. `missing` says, by their names, why any clusters are not in it."""

    def __init__(self, items: Iterable[Result] = (), missing: dict[str, str] | None = None) -> None:
        super().__init__(items)
        self.missing = missing or {}


def ask_each(
    clusters: Sequence[Cluster], question: Callable[[Cluster], Result], first_seconds: float = FIRST_ANSWER_SECONDS
) -> tuple[dict[Cluster, Result], dict[Cluster, Error]]:
    """Gives the answers and the failures, in the order of `clusters`. A slow one is given up soon after the others."""
    outcomes: queue.SimpleQueue[tuple[Cluster, list[Result] | BaseException]] = queue.SimpleQueue()

    def ask(cluster: Cluster) -> None:
        hurry_this_thread()
        try:
            outcomes.put((cluster, [question(cluster)]))
        except BaseException as error:
            outcomes.put((cluster, error))

    for cluster in clusters:
        try:
            # Any password is asked for here, one at a time.
            _ = cluster.session
        except Error as error:
            outcomes.put((cluster, error))
            continue
        threading.Thread(target=ask, args=(cluster,), daemon=True).start()

    began = time.monotonic()
    deadline = began + first_seconds
    answers: dict[Cluster, Result] = {}
    failures: dict[Cluster, Error] = {}
    for _cluster in clusters:
        try:
            cluster, outcome = outcomes.get(timeout=max(0.0, deadline - time.monotonic()))
        except queue.Empty:
            break
        if isinstance(outcome, list):
            answers[cluster] = outcome[0]
            deadline = time.monotonic() + SLOWNESS_SECONDS
        elif isinstance(outcome, Error):
            failures[cluster] = outcome
        else:
            raise outcome
    too_slow = TooSlow(f"no answer within {time.monotonic() - began:.0f} s")
    in_order = {cluster: answers[cluster] for cluster in clusters if cluster in answers}
    return in_order, {cluster: failures.get(cluster, too_slow) for cluster in clusters if cluster not in answers}


def joined(clusters: Sequence[Cluster], question: Callable[[Cluster], Iterable[Result]]) -> Answers[Result]:
    answers, failures = ask_each(clusters, lambda cluster: list(question(cluster)))
    return with_failures([item for items in answers.values() for item in items], failures, len(clusters))


def with_failures(items: list[Result], failures: dict[Cluster, Error], asked: int) -> Answers[Result]:
    """Raises if no cluster has answered, since an outage is never an empty list."""
    missing = {cluster.name: str(error) for cluster, error in failures.items()}
    problems = "; ".join(f"{name}: {why}" for name, why in missing.items())
    if len(failures) == asked:
        first = next(iter(failures.values()))
        raise ServiceError(problems, first.status, first.code) if isinstance(first, ServiceError) else type(first)(problems)
    if missing:
        log.warning("this answer is partial: %s", problems)
    return Answers(items, missing)
