"""python -m bes login HOST"""
from __future__ import annotations

import argparse
import socket
import sys

from .connection.discovery import own_settings_file, variable
from .connection.profile_file import ProfileFile
from .connection.settings import base_url
from .connection.ssh_login import owner_of, token_command, token_from_ssh, with_endpoint
from .errors import Error, SettingsError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bes", description="Sets this machine up to reach a cluster.")
    commands = parser.add_subparsers(dest="command", required=True)
    login = commands.add_parser("login", help="get a token through ssh, and keep it in a profile")
    login.add_argument("host", metavar="HOST", help="a login node as ssh knows it, such as ann@login.example.org")
    login.add_argument("--profile", help="the profile to write; by default it is named after the host")
    login.add_argument("--config", metavar="FILE", help="the settings file to write")
    login.add_argument("--endpoint", metavar="URL", help="the service's address, if it has another one from here")
    login.add_argument("--remote-bes", metavar="COMMAND", default="bes", help="how to run bes on the host")
    login.add_argument("--name", default=f"login from {socket.gethostname().partition('.')[0]}", help="the token's name")
    login.add_argument("--days", type=int, help="how long the token lasts")
    login.add_argument("--read-only", action="store_true", help="make a token that can change nothing")
    return parser.parse_args()


def say(message: str) -> None:
    print(f"bes: {message}", file=sys.stderr)


def log_in(options: argparse.Namespace) -> None:
    endpoint = options.endpoint and base_url(options.endpoint) + "/bes"
    profile = options.profile or variable("BES_PROFILE") or options.host.rpartition("@")[2]
    file = ProfileFile(own_settings_file(options.config), profile)

    command = token_command(options.remote_bes, options.name, options.days, options.read_only)
    settings, expires = token_from_ssh(options.host, command)
    if endpoint:
        settings = with_endpoint(settings, endpoint, options.host)
    is_default = file.save(settings)
    say(f"wrote the profile {profile} in {file.path}; its token is good until {expires}")
    if not is_default and variable("BES_PROFILE") != profile:
        say(f'to use it, call bes.Client(profile="{profile}") or set BES_PROFILE={profile}')

    try:
        owner = owner_of(settings)
    except Error as error:
        cure = "if this machine reaches the service by another name or through a tunnel, correct the profile's endpoint"
        raise SettingsError(f"{error}\n{cure}") from None
    print(f"Logged in to {base_url(settings.endpoint)} as {owner}")


def main() -> int:
    try:
        log_in(parse_arguments())
    except (Error, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
