"""A job that depends on others goes to their cluster."""
from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .clusters.asking import Cluster, Profiles
from .clusters.copies import Place, follow_moves, split_cluster_id
from .connection.session import Session
from .errors import InputError
from .fields import as_list, job_fields, with_json_names


def has_slurms_dependency(fields: Mapping[str, Any]) -> bool:
    script = job_fields({"script": fields.get("script")}).get("script", "")
    options = [*as_list(fields.get("sbatch")), *re.findall(r"^#SBATCH(.*)", script, re.MULTILINE)]
    return "dependency" in fields or any(re.search(r"(^|\s)(--dependency|-d)", option) for option in options)


def take_cluster_of_dependencies(fields: dict[str, Any], profiles: Profiles, usual: Cluster | None) -> Cluster | None:
    """Gives `fields` the plain ids. An id without a cluster is of the `usual` one. None if the job depends on no other."""
    homes: list[Cluster] = []

    def plain_id(given: Any) -> Any:
        if place := _place_of(given, profiles):
            homes.append(place.cluster)
            return place.id
        if usual is None:
            raise InputError(f'each cluster counts its own jobs, so give the Job itself, or write "{given}@PROFILE"')
        homes.append(usual)
        return given

    def plain_source(given: Any) -> Any:
        found = re.fullmatch(r"((?:slurm:)?[^:]+):(.+)", str(given), re.DOTALL)
        return f"{plain_id(found[1])}:{found[2]}" if found else given

    for name, convert in (("after", plain_id), ("afterAny", plain_id), ("sameInputsAs", plain_id), ("inFrom", plain_source)):
        if name in fields:
            converted = [convert(one) for one in as_list(fields[name])]
            fields[name] = converted[0] if name == "sameInputsAs" else converted
    if len({home.session.url for home in homes}) > 1:
        raise InputError("a job can wait only for jobs of its own cluster; call wait() on the others first")
    return homes[0] if homes else None


def require_same_cluster(given: Mapping[str, Any], session: Session, own: Cluster | None) -> dict[str, Any]:
    """For a job that cannot choose its cluster. Gives its fields with plain ids."""
    fields = with_json_names(given)
    own = own or Cluster(Profiles(None, 0), "", session)
    home = take_cluster_of_dependencies(fields, own.profiles, own)
    if home is not None and home.session.url != session.url:
        raise InputError(f"this job runs at {session.url}, so it cannot wait for one at {home.name}; call wait() on that first")
    return fields


def _place_of(given: Any, profiles: Profiles) -> Place | None:
    """Where a Job, or an id with its cluster, is now."""
    if getattr(given, "_home", None):
        given._catch_up()
        return Place(given._home, given.id)
    parts = split_cluster_id(given) if isinstance(given, str) else None
    if parts is None:
        return None
    cluster = profiles.named(parts[1])
    record = cluster.session.call("GET", f"activities/{parts[0]}")
    return follow_moves(Place(cluster, record["id"]), record).place
