"""Requests to one service. Every request of this package may be sent twice, so any that gets no answer is tried again."""
from __future__ import annotations

import contextlib
import http.client
import json
import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ProxyError

from ..errors import ServiceError, SettingsError, Unreachable
from ..fields import Record
from .logins import MUNGE_SECRET_HEADER, Login
from .pool import WANTS_LOGIN, open_pool, proxy_for
from .settings import Method, Settings, base_url

CONNECT_SECONDS = 15.0
SILENCE_SECONDS = 120.0
LONG_POLL_SECONDS = 50
PAUSE_SECONDS = 0.5
# A service that this session has never reached more likely has a wrong address than a restart.
FIRST_CONTACT_SECONDS = 10.0
PIECE_BYTES = 1 << 20

Result = TypeVar("Result")
log = logging.getLogger("bes")
_this_thread = threading.local()


def hurry_this_thread() -> None:
    """From now on, no request of this thread is tried again. That is for a question to one cluster of several."""
    _this_thread.is_hurried = True


class Answer:
    """A response whose body has yet to be read."""

    def __init__(self, response: Any, url: str) -> None:
        self._response = response
        self._url = url
        self.status: int = response.status
        self.headers: Mapping[str, str] = response.headers

    def pieces(self) -> Iterator[bytes]:
        try:
            yield from self._response.stream(PIECE_BYTES)
        except (HTTPError, OSError) as error:
            raise Unreachable(f"the answer from {self._url} broke off: {error}") from None

    def read(self) -> bytes:
        return b"".join(self.pieces())

    def record(self) -> Record:
        if self.status == 204:
            return Record()
        record = _parse_record(self.read())
        if record is None:
            raise ServiceError(f"{self._url} did not answer in JSON; check that it is besd's address", self.status)
        return record


class Session:
    """Threads may share one."""

    def __init__(self, settings: Settings, retry_seconds: float) -> None:
        self.url = base_url(settings.endpoint)
        self._retry_seconds = retry_seconds
        self._login = Login(settings)
        self.settings = settings
        self._pool = open_pool(settings, self._login)
        self._has_connected = False

    def close(self) -> None:
        """A later request connects again."""
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()

    def call(self, method: str, path: str, **options: Any) -> Record:
        """Asks a route under /api/v1 that answers in JSON. The options are those of `call_once`."""
        return self.retrying(lambda: self.call_once(method, path, **options))

    def call_once(
        self, method: str, path: str, fields: Mapping[str, Any] | None = None, key: str | None = None, **options: Any
    ) -> Record:
        headers: dict[str, str | bytes] = {}
        if key is not None:
            headers["Idempotency-Key"] = key.encode()
        if method == "POST":
            headers["Content-Type"] = "application/json"
            text = json.dumps(fields or {}).encode()
            options["body"] = lambda: text
        with self.open(method, path, headers=headers, **options) as answer:
            return answer.record()

    def post_soap(self, action: str, envelope: bytes, seconds: float) -> bytes:
        """One try, for a service that is not besd. A password goes in the envelope."""
        self._demand_token_proof(seconds)
        headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'}
        if self.settings.method is not Method.PASSWORD:
            headers[WANTS_LOGIN] = ""
        target = urlsplit(self.settings.endpoint).path.removeprefix(urlsplit(self.url).path)
        with self._exchange("POST", target, headers, envelope, seconds) as response:
            if _says_service_is_away(response.status):
                raise Unreachable(f"no answer from {self.url}: HTTP {response.status}")
            return Answer(response, self.url).read()

    def read(self, path: str) -> bytes:
        def attempt() -> bytes:
            with self.open("GET", path) as answer:
                return answer.read()

        return self.retrying(attempt)

    def delete(self, path: str) -> None:
        tries = 0

        def attempt() -> None:
            nonlocal tries
            tries += 1
            self.call_once("DELETE", path)

        try:
            self.retrying(attempt)
        except ServiceError as error:
            # An earlier try, whose answer was lost, may have deleted it.
            if error.status != 404 or tries == 1:
                raise

    def retrying(
        self, attempt: Callable[[], Result], deadline: float | None = None, progress: Callable[[], int] = lambda: 0
    ) -> Result:
        """Tries until `deadline` on the monotonic clock. Without one, the time starts anew whenever `progress` grows."""
        failing_since = None
        furthest = progress()
        while True:
            try:
                return attempt()
            except Unreachable as error:
                now = time.monotonic()
                is_first_failure = failing_since is None
                if failing_since is None or progress() > furthest:
                    failing_since = now
                    furthest = max(furthest, progress())
                give_up = failing_since + self._patience() if deadline is None else deadline
                if now >= give_up:
                    raise
                if is_first_failure:
                    log.warning("%s; trying again", error)
                time.sleep(min(PAUSE_SECONDS, give_up - now))

    def outlasting_faults(self, attempt: Callable[[], Result], deadline: float) -> Result:
        """Like `retrying`, but also bears a fault of the service, or a proxy's refusal, for the client's retry_seconds."""
        give_up = None
        while True:
            try:
                return self.retrying(attempt, deadline)
            except ServiceError as error:
                is_fault = error.status >= 500 or not error.code
                now = time.monotonic()
                is_first_failure = give_up is None
                give_up = give_up or now + self._retry_seconds
                if not is_fault or now >= give_up:
                    raise
                if is_first_failure:
                    log.warning("%s; trying again", error)
                time.sleep(min(PAUSE_SECONDS, give_up - now))

    def _patience(self) -> float:
        if getattr(_this_thread, "is_hurried", False):
            return 0
        if self._has_connected:
            return self._retry_seconds
        return min(self._retry_seconds, FIRST_CONTACT_SECONDS)

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        path: str,
        query: Sequence[tuple[str, str]] = (),
        headers: Mapping[str, str | bytes] | None = None,
        body: Callable[[], bytes | Iterable[bytes] | None] = lambda: None,
        seconds: float = SILENCE_SECONDS,
    ) -> Iterator[Answer]:
        """One try at a request. It gives only a successful answer. `seconds` is how long the service may stay silent."""
        self._demand_token_proof(seconds)
        target = "/api/v1/" + quote(path, errors="surrogateescape")
        if query:
            target += "?" + urlencode(query)
        headers = {**(headers or {}), WANTS_LOGIN: ""}
        while True:
            uses_secret = bool(self._login.munge_secret)
            with self._exchange(method, target, headers, body(), seconds) as response:
                answer = Answer(response, self.url)
                if answer.status == 401 and uses_secret:
                    # The secret has expired, so the request was not carried out.
                    self._login.munge_secret = ""
                    continue
                if secret := answer.headers.get(MUNGE_SECRET_HEADER):
                    self._login.munge_secret = secret
                if answer.status >= 300:
                    raise self._refusal(answer)
                yield answer
                return

    def _demand_token_proof(self, seconds: float) -> None:
        path = self._login.path_of_missing_proof()
        if path is None:
            return
        with self._exchange("GET", path, {}, None, seconds) as response:
            fingerprint = response.connection.fingerprint
            answer = Answer(response, self.url)
            if _says_service_is_away(answer.status):
                raise Unreachable(f"no answer from {self.url}: HTTP {answer.status}")
            self._login.judge_proof(answer.status, answer.read(), fingerprint)

    @contextlib.contextmanager
    def _exchange(self, method: str, target: str, headers: Mapping[str, Any], body: Any, seconds: float) -> Iterator[Any]:
        pool = self._pool or open_pool(self.settings, self._login)
        self._pool = pool
        try:
            response = pool.urlopen(
                method,
                urlsplit(self.url).path + target,
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, seconds), read=seconds),
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                enforce_content_length=True,
            )
        except (HTTPError, http.client.HTTPException) as error:
            raise self._failure(error) from None
        self._has_connected = True
        try:
            yield response
        finally:
            # After a whole body the connection is back in the pool already. Otherwise it cannot be used again.
            response.close()
            response.release_conn()

    def _failure(self, error: Exception) -> Exception:
        # The service may have hung up on a large body because the secret had expired.
        self._login.munge_secret = ""
        cause = next((one for one in reversed(error.args) if isinstance(one, Exception)), error)
        if isinstance(cause, Unreachable):
            return cause
        # A wrong name in the certificate is a ValueError, and an alert is the server's refusal of our certificate.
        is_refusal = isinstance(cause, ssl.SSLError) and "ALERT" in str(cause.reason)
        if isinstance(cause, ValueError) or is_refusal:
            return SettingsError(f"cannot set up TLS with {self.url}: {cause}; check ca, cert and key in the settings")
        if not isinstance(error, (ConnectTimeoutError, ProxyError)):
            self._has_connected = True
        advice = "; a proxy is in use, so add the host to $no_proxy if it needs none" if proxy_for(self.url) else ""
        return Unreachable(f"no answer from {self.url}: {error.__context__ or cause}{advice}")

    def _refusal(self, answer: Answer) -> Exception:
        error = _parse_record(answer.read()) or Record()
        message = str(error.get("error", f"{self.url} answered HTTP {answer.status}"))
        is_from_proxy = "code" not in error
        if "Retry-After" in answer.headers or (is_from_proxy and _says_service_is_away(answer.status)):
            return Unreachable(message)
        if answer.status == 401 and self.settings.method is None:
            message += "; no login was sent, since $BES_TOKEN is empty or not set; set it, or run: python -m bes login HOST"
        return ServiceError(message, answer.status, str(error.get("code", "")))


def _says_service_is_away(status: int) -> bool:
    return 502 <= status <= 504


def _parse_record(body: bytes) -> Record | None:
    try:
        parsed = json.loads(body, object_hook=Record)
    except ValueError:
        return None
    return parsed if isinstance(parsed, Record) else None
