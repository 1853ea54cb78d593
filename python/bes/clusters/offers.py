"""What each cluster would do with a job, and which of them is best. The order is that of the command bes."""
from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from ..errors import Error, Unreachable
from ..fields import Record
from ..files.manifest import Manifest, is_within
from .asking import FIRST_ANSWER_SECONDS, Cluster, ask_each
from .plain import PlainService, is_plain

MOST_CONTENTS = 100
# In an element of its own, or in a URI.
STAGING_PASSWORD = re.compile(r"(<(?:[\w.-]+:)?Password\b[^>]*>)(?:<!\[CDATA\[.*?]]>|[^<])+|(://[^/:@<\s]*:)[^/<\s]*(?=@)", re.S)


@dataclass
class Offer:
    cluster: Cluster
    preview: Record = field(default_factory=Record)
    # Why the cluster is passed over. Empty if it is not.
    refusal: str = ""
    # If the refusal is an error.
    error: Error | None = None
    is_plain: bool = False
    # Half of their bytes, or more.
    has_inputs: bool = False

    @property
    def verdict(self) -> Mapping[str, Any]:
        return Record(self.preview.get("verdict", {}))

    @property
    def fits_now(self) -> bool:
        return not self.refusal and self.verdict.get("when") == "now"

    @property
    def is_scheduler_away(self) -> bool:
        return self.preview.get("scheduler", {}).get("reachable") is False

    @property
    def can_never_run(self) -> bool:
        """The service refuses such a job with the same code as one that it does not understand."""
        is_too_much = "can never run" in self.refusal or "allows at most" in self.refusal
        return is_too_much and getattr(self.error, "code", "") == "unsupported"

    def standing(self) -> tuple[Any, ...]:
        """The lower, the better."""
        wait = 0 if self.fits_now else self.verdict.get("expectedWaitSeconds", math.inf)
        lacks_inputs = wait < math.inf and not self.has_inputs
        load = self.preview.get("load", math.inf)
        return bool(self.refusal), self.is_plain, self.is_scheduler_away, not self.fits_now, wait, lacks_inputs, load

    def prospects(self) -> str:
        if self.is_plain:
            return "it does not have the Advanced Filter, so the wait is unknown"
        if self.is_scheduler_away:
            return "its Slurm is not answering"
        if "expectedWaitSeconds" in self.verdict:
            return f"the job would wait about {timedelta(seconds=self.verdict['expectedWaitSeconds'])}"
        text = "the job fits now" if self.fits_now else "the job would wait for an unknown time"
        if self.has_inputs:
            text += ", its inputs are there"
        return f"{text}, and the load is {self.preview['load']:.0%}" if "load" in self.preview else text

    def record(self) -> Record:
        shown = {name: self.preview[name] for name in ("verdict", "load", "scheduler") if name in self.preview}
        words = {"passedOver": self.refusal} if self.refusal else {"why": self.prospects()}
        if self.can_never_run:
            shown["verdict"] = Record(when="never", failed=[])
        return Record(cluster=self.cluster.name, hasInputs=self.has_inputs, **shown, **words)


def collect_offers(
    clusters: Sequence[Cluster],
    request_for: Callable[[Cluster], dict[str, Any]],
    manifest: Manifest,
    needs_besd: str = "",
    first_seconds: float = FIRST_ANSWER_SECONDS,
    key: str | None = None,
) -> list[Offer]:
    """The best offer comes first, and those that are passed over come last."""
    contents, data = _sizes_in(manifest)

    def ask(cluster: Cluster) -> Offer:
        request = request_for(cluster)
        try:
            preview = cluster.session.call("POST", "preview", fields=_for_preview(request, list(contents)), key=key)
        except Unreachable:
            raise
        except Error as error:
            if not is_plain(cluster.session, error):
                raise
            refusal = f"it is not besd, and {needs_besd}" if needs_besd else PlainService(cluster.session).refusal(request)
            return Offer(cluster, refusal=refusal, is_plain=True)
        stored = sum(contents.get(digest, 0) for digest in preview["storedContents"])
        stored += sum(data.get(data_id, 0) for data_id in preview["storedData"])
        offer = Offer(cluster, preview, has_inputs=stored > 0 and 2 * stored >= sum(contents.values()) + sum(data.values()))
        if offer.verdict.get("when") == "never":
            offer.refusal = preview["whyNever"]
        return offer

    answers, failures = ask_each(clusters, ask, first_seconds)
    offers = [answers.get(one) or Offer(one, refusal=str(failures[one]), error=failures[one]) for one in clusters]
    return sorted(offers, key=Offer.standing)


def _for_preview(request: Mapping[str, Any], digests: list[str]) -> dict[str, Any]:
    """Secrets and inputs go only to the cluster that is chosen."""
    fields = {name: value for name, value in request.items() if name not in ("caller", "stdin", "inputDigest")}
    if isinstance(fields.get("jsdl"), str):
        fields["jsdl"] = STAGING_PASSWORD.sub(r"\1\2****", fields["jsdl"])
    return {**fields, "contents": digests} if digests else fields


def _sizes_in(manifest: Manifest) -> tuple[dict[str, int], dict[str, int]]:
    """The sizes of the largest inputs by their digests, and those of the data sets by their ids."""
    files = [entry for entry in manifest.entries.values() if entry.kind == "file" and entry.status.st_size > 0]
    inputs = sorted((file for file in files if not manifest.is_data(file.name)), key=lambda file: -file.status.st_size)
    contents = {file.sha256: file.status.st_size for file in inputs[:MOST_CONTENTS]}
    data = {
        data_id: sum(file.status.st_size for file in files if is_within(file.name, name))
        for name, data_id in manifest.data_ids.items()
    }
    return contents, data
