"""Has bes on a login node make a token, through ssh, and keeps the token in a profile here."""
from __future__ import annotations

import contextlib
import json
import shlex
import shutil
import subprocess
from dataclasses import replace

from ..errors import Error, SettingsError
from .session import Session
from .settings import Settings

COMMAND_NOT_FOUND = 127


def token_command(remote_bes: str, name: str, days: int | None, is_read_only: bool) -> str:
    """`remote_bes` is left for the remote shell to read, so that it can be "module load bes; bes"."""
    words = ["token", "create", "--with-settings", f"--name={name}"]
    if days is not None:
        words += ["--days", str(days)]
    if is_read_only:
        words.append("--read-only")
    return f"{remote_bes} {shlex.join(words)}"


def token_from_ssh(host: str, command: str) -> tuple[Settings, str]:
    """Gives the settings, and when their token expires. ssh keeps the terminal, to ask for a passphrase."""
    if not host or host.startswith("-"):
        raise SettingsError(f'"{host}" is not a host; give one such as ann@login.example.org')
    program = shutil.which("ssh")
    if program is None:
        raise SettingsError("there is no ssh on the PATH; install OpenSSH's client")
    ssh = subprocess.run([program, host, command], stdout=subprocess.PIPE, encoding="utf-8", errors="replace")
    # A login's start-up files may print too.
    for line in ssh.stdout.splitlines():
        with contextlib.suppress(ValueError, KeyError):
            answer = json.loads(line[line.index("{") :])
            settings = Settings(endpoint=answer["endpoint"], token=answer["token"], ca_pem=answer.get("caPem", ""))
            return settings, answer.get("expires", "")
    if ssh.returncode == COMMAND_NOT_FOUND:
        raise SettingsError(f"got no token from {host}; if bes is not on the PATH there, give --remote-bes")
    raise SettingsError(f'got no token from {host}; "bes token create" must work there')


def with_endpoint(settings: Settings, endpoint: str, host: str) -> Settings:
    """A profile's token goes to its endpoint unasked, so another endpoint must first prove that it made the token."""
    moved = replace(settings, endpoint=endpoint)
    if settings.is_same_service(endpoint):
        return moved
    try:
        owner_of(replace(moved, token_source=f"the answer from {host}"))
    except Error as error:
        cure = f'check --endpoint, and run "bes token list" on {host} to find the unused token'
        raise SettingsError(f"{error}\nno profile was written; {cure}") from None
    return moved


def owner_of(settings: Settings) -> str:
    with contextlib.closing(Session(settings, retry_seconds=0)) as session:
        return str(session.call("GET", "whoami")["owner"])
