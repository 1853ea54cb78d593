"""The headers that say who is calling. Most logins are good only for the server whose certificate we have just verified."""
from __future__ import annotations

import base64
import hashlib
import hmac
import socket
import subprocess

from ..errors import SettingsError, Unreachable
from .settings import Method, Settings, base_url, comparable_url

MUNGE_SECRET_HEADER = "Besd-Munge-Secret"
LOCAL_SECONDS = 30


class Login:
    """A `fingerprint` is the SHA-256 of a server's certificate, in hexadecimal."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The token was most likely pasted, or read from a file.
        self._token = settings.token.strip()
        is_one_word = len(self._token.split()) == 1 and self._token.isascii() and self._token.isprintable()
        if settings.token and not is_one_word:
            raise SettingsError("the token is not one word of plain text; copy it again")
        self._token_hash = hashlib.sha256(self._token.encode()).hexdigest()
        # The fingerprint of the server that has proved that it made the token.
        self._token_maker = ""
        # What the service gave in place of further MUNGE credentials.
        self.munge_secret = ""

    def path_of_missing_proof(self) -> str | None:
        """Where to ask the server whether it made the token, unless the token may be sent already."""
        if not self._settings.token_source or self._token_maker:
            return None
        return f"/token-proof/{self._token_hash[:16]}"

    def judge_proof(self, status: int, answer: bytes, fingerprint: str) -> None:
        url = base_url(self._settings.endpoint)
        source = self._settings.token_source
        if status not in (200, 404):
            raise SettingsError(
                f"{url} answered HTTP {status} when asked whether it made the token in {source}, so the token was not sent; "
                "try again later, or ask its administrator"
            )
        claims = (f"certificate {fingerprint}", f"origin {comparable_url(self._settings.endpoint)}")
        if not any(_hmac(self._token_hash, claim).encode() in answer for claim in claims):
            raise SettingsError(
                f"{url} did not prove that it made the token in {source}, so the token was not sent. "
                "It has been revoked, or is another service's; keep each service's token in that service's profile. "
                "An access token from single sign-on needs $BES_URL beside it"
            )
        self._token_maker = fingerprint

    def headers(self, fingerprint: str) -> dict[str, str]:
        method = self._settings.method
        if method is Method.TOKEN:
            return {"Authorization": "Bearer " + self._token_for(fingerprint)}
        if method is Method.MUNGE:
            return self._munge_headers(fingerprint)
        if method is Method.SOCKET:
            claim, _, key = _ask_login_socket(self._settings.login_socket).rpartition(".")
            return {"Authorization": f"Socket {claim}.{_hmac(key, fingerprint)}"}
        if method is Method.PASSWORD:
            pair = f"{self._settings.user}:{self._settings.password}"
            return {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
        return {}

    def _token_for(self, fingerprint: str) -> str:
        if self._settings.token_source and fingerprint != self._token_maker:
            self._token_maker = ""
            raise Unreachable("the server's certificate has changed since it proved that it made the token")
        return self._token

    def _munge_headers(self, fingerprint: str) -> dict[str, str]:
        if secret := self.munge_secret:
            return {"Authorization": "MUNGE-Secret " + secret}
        credential = _munge_credential(self._settings.munge_socket, f"besd {fingerprint}")
        return {"Authorization": "MUNGE " + credential, MUNGE_SECRET_HEADER: "wanted"}


def _hmac(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()


def _munge_credential(munge_socket: str, payload: str) -> str:
    cure = "on a machine outside the cluster, run: python -m bes login HOST"
    command = ["munge", "--socket", munge_socket]
    try:
        munge = subprocess.run(command, input=payload, capture_output=True, text=True, timeout=LOCAL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SettingsError(f"cannot run the program munge to log in: {error}; {cure}") from None
    if munge.returncode != 0:
        raise SettingsError(f"cannot log in with MUNGE: {munge.stderr.strip()}; {cure}")
    return munge.stdout.strip()


def _ask_login_socket(path: str) -> str:
    """Gives UID.END.KEY."""
    cure = "That socket is only on the head node, so on any other machine run: python -m bes login HEAD-NODE"
    family = getattr(socket, "AF_UNIX", None)
    if family is None:
        raise SettingsError(f"this system cannot open {path}. {cure}")
    try:
        with socket.socket(family) as connection:
            connection.settimeout(LOCAL_SECONDS)
            connection.connect(path)
            with connection.makefile(encoding="latin-1") as stream:
                answer = stream.read(1024)
    except OSError as error:
        raise Unreachable(f"cannot ask {path}: {error}; besd may be stopped. {cure}") from None
    if answer.count(".") != 2 or not answer.isprintable():
        raise SettingsError(f"{path} is not besd's login socket; correct login_socket in the settings")
    return answer
