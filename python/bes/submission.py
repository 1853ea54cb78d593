"""A submit has two steps: the request that makes the job, and then the upload of what the job awaits."""
from __future__ import annotations

import copy
import logging
import re
import time
import uuid
from collections.abc import Mapping
from typing import Any

from .connection.session import Session
from .errors import Error, InputError, ServiceError, Unreachable
from .fields import Record, as_list, job_fields
from .files.gathering import gather
from .files.upload import MANIFEST_NAME, upload_inputs

# How long an interrupted submit tries to cancel its job.
CANCEL_SECONDS = 10
# How sbatch spells the options that a profile's names stand for.
SITE_OPTIONS = {"partition": "--partition|-p", "project": "--account|-A", "qos": "--qos|-q"}

log = logging.getLogger("bes")


class Submission:
    """`given` has the JSON fields, and perhaps `inputs`, `data`, `skip` and `key`. Without a session, use `at`."""

    def __init__(self, session: Session | None, given: Mapping[str, Any]) -> None:
        fields = dict(given)
        inputs, data, skip = (as_list(fields.pop(name, None)) for name in ("inputs", "data", "skip"))
        if session is not None:
            self._session = session
        self.users_key = fields.pop("key", None)
        if self.users_key is not None and not _is_plain_text(self.users_key):
            raise InputError('key must be one line of text, such as "night-42"')
        self.key = self.users_key or uuid.uuid4().hex
        self.fields = job_fields(fields)
        self.manifest = gather(inputs, data, skip)

    def at(self, session: Session) -> Submission:
        """The same job, key and files, for another service."""
        other = copy.copy(self)
        other._session = session
        return other

    def request(self, takes_site_names: bool = True) -> dict[str, Any]:
        fields = with_site_names(self.fields, self._session.settings.site_names if takes_site_names else {})
        if self.manifest.entries:
            fields["inManifest"] = MANIFEST_NAME
            fields["inputDigest"] = self.manifest.digest()
        if self.manifest.data_ids:
            fields["data"] = [f"{name}={data_id}" for name, data_id in self.manifest.data_ids.items()]
        return fields

    def send(self, path: str = "activities") -> int:
        """Takes both steps, and gives the job's id."""
        try:
            receipt = self.create(path)
        except Unreachable as error:
            cure = f'to have it only once, repeat the call with key="{self.key}"'
            raise Unreachable(f"{error}; the job may have been submitted; {cure}") from None
        try:
            self.upload(receipt)
        except BaseException:
            # With the user's own key, repeating the call goes on with the same job.
            if self.users_key is None:
                self.abandon(receipt)
            raise
        return int(receipt["id"])

    def create(self, path: str = "activities") -> Record:
        # A rerun keeps the names of the first run.
        fields = self.request(takes_site_names=path == "activities")
        receipt = self._session.call("POST", path, fields=fields, key=self.key)
        for ignored in receipt.get("ignored", []):
            log.warning("job %s: the service ignores %s", receipt["id"], ignored)
        return receipt

    def upload(self, receipt: Record) -> None:
        if MANIFEST_NAME in receipt.get("awaited", []):
            upload_inputs(self._session, receipt["id"], self.manifest)

    def abandon(self, receipt: Record) -> bool:
        """Cancels a job whose inputs will never come. Says whether the job is sure to end."""
        path = f"activities/{receipt['id']}/cancel"
        deadline = time.monotonic() + CANCEL_SECONDS
        try:
            self._session.retrying(lambda: self._session.call_once("POST", path, seconds=2 * CANCEL_SECONDS), deadline)
        except Error as error:
            if isinstance(error, ServiceError) and error.code == "wrong-state":
                return True
            log.warning("job %s still waits for its inputs, so cancel it: %s", receipt["id"], error)
            return False
        return True


def with_site_names(given: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The arguments outrank the profile, and the profile outranks a script."""
    fields = dict(given)
    options = as_list(given.get("sbatch"))
    for field, name in names.items():
        if field in given or any(re.search(rf"(^|\s)({SITE_OPTIONS[field]})", str(option)) for option in options):
            continue
        fields[field] = name
        # A project alone reaches Slurm only where the site says so, and would leave a script's account in force.
        if field == "project":
            fields["sbatch"] = [*options, f"--account={name}"]
    return fields


def _is_plain_text(key: object) -> bool:
    return isinstance(key, str) and bool(key.strip()) and key.isprintable()
