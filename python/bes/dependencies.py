"""A job that depends on others goes to their cluster."""
from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from .clusters.asking import Cluster
from .clusters.copies import split_cluster_id
from .errors import InputError
from .fields import as_list, job_fields
from .job import Job


def has_slurms_dependency(fields: dict[str, Any]) -> bool:
    script = job_fields({"script": fields.get("script")}).get("script", "")
    options = [*as_list(fields.get("sbatch")), *re.findall(r"^#SBATCH(.*)", script, re.MULTILINE)]
    return "dependency" in fields or any(re.search(r"(^|\s)(--dependency|-d)", option) for option in options)


def take_cluster_of_dependencies(fields: dict[str, Any], find: Callable[[str], Job], needs_cluster: bool) -> Cluster | None:
    """Gives `fields` the plain ids. None if none of them says which cluster it is of."""
    homes: list[Cluster] = []

    def plain_id(given: Any) -> Any:
        job = find(given) if isinstance(given, str) and split_cluster_id(given) else given
        if isinstance(job, Job) and job._home:
            job._catch_up()
            homes.append(job._home)
            return job.id
        if needs_cluster:
            raise InputError(f'each cluster counts its own jobs, so give the Job itself, or write "{given}@PROFILE"')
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
