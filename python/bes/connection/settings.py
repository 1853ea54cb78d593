"""What it takes to reach one service: the keys of client.toml."""
from __future__ import annotations

import enum
import os
import ssl
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ..errors import NoProfileChosen, SettingsError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SITE_KEYS = ("partition", "project", "qos")
TEXT_KEYS = ("endpoint", "ca_pem", "token", "user", "password", *SITE_KEYS)
PATH_KEYS = ("ca", "munge_socket", "login_socket", "cert", "key")
PEM_START = "-----BEGIN CERTIFICATE-----"
# Stands for the keys at the top of the file.
TOP_PROFILE = "default"


class Method(enum.Enum):
    """Of the logins that the settings have, the first in this order is used."""

    TOKEN = "token"
    MUNGE = "munge_socket"
    SOCKET = "login_socket"
    CERTIFICATE = "cert"
    PASSWORD = "user"


@dataclass
class Settings:
    """A key that is not set is empty."""

    endpoint: str = ""
    ca: str = ""
    ca_pem: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    munge_socket: str = ""
    login_socket: str = ""
    cert: str = ""
    key: str = ""
    user: str = ""
    password: str = field(default="", repr=False)
    partition: str = ""
    project: str = ""
    qos: str = ""
    # Where the token is from, if it did not come with the endpoint. The server must then prove that it made the token.
    token_source: str = ""
    # Empty for the keys at the top of the file.
    profile: str = ""
    # False if an endpoint or $BES_URL has put another address in the profile's place.
    is_profiles_service: bool = True

    @property
    def method(self) -> Method | None:
        return next((method for method in Method if getattr(self, method.value)), None)

    @property
    def site_names(self) -> dict[str, str]:
        """This site's own names for what a job is submitted with, by their JSON fields."""
        return {key: getattr(self, key) for key in SITE_KEYS if getattr(self, key)}

    def has_endpoint(self, endpoint: str) -> bool:
        return bool(self.endpoint) and comparable_url(self.endpoint) == comparable_url(endpoint)

    def is_same_service(self, endpoint: str) -> bool:
        """Whether a server at `endpoint`, if these settings accept its certificate, must be their own service."""
        return self.has_endpoint(endpoint) or self._trusts_only_one_besd()

    def _trusts_only_one_besd(self) -> bool:
        """A besd's own authority certifies no other server."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(cafile=self.ca or None, cadata=self.ca_pem or None)
        except (OSError, TypeError):
            return False
        authorities: list[Any] = context.get_ca_certs()
        if context.cert_store_stats()["x509"] != 1 or not authorities:
            return False
        issuer = dict(pair for part in authorities[0]["issuer"] for pair in part)
        return str(issuer.get("commonName")).startswith("besd authority")


def base_url(endpoint: str) -> str:
    """The origin, and any prefix under which a proxy serves besd. The JSON routes are below it."""
    try:
        parts = urlsplit(endpoint)
        is_valid = endpoint.startswith("https://") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SettingsError("the endpoint must start with https://, and be like https://HOST:PORT/bes")
    path = unquote(parts.path).removesuffix("/")
    own_path = "/bes/legacy" if path.endswith("/bes/legacy") else "/bes"
    server = parts.netloc.rpartition("@")[2]
    return f"https://{server}{quote(path.removesuffix(own_path))}"


def comparable_url(endpoint: str) -> str:
    parts = urlsplit(base_url(endpoint))
    return f"https://{parts.netloc.lower().removesuffix(':443')}{parts.path}"


def read_settings_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{file} must be TOML, saved as UTF-8") from None


def parse_toml(text: str, file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file}: {error} (the file must be TOML, saved as UTF-8)") from None


def parse_profile(text: str, file: Path, name: str) -> Settings:
    """An empty name chooses the file's default. Every profile is read, so that a misspelt key in any is noticed."""
    top = parse_toml(text, file)
    default = top.pop("profile", "")
    tables = top.pop("profiles", {})
    if not isinstance(default, str):
        raise SettingsError(f"{file}: profile must be a profile's name, in quotes")
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise SettingsError(f"{file}: each profile must be a table, such as [profiles.NAME]")
    profiles = {one: _settings_in(table, file, one) for one, table in tables.items()}
    if top or not tables:
        profiles[""] = _settings_in(top, file, "")

    name = name or default
    if name == TOP_PROFILE and name not in profiles:
        name = ""
    if name in profiles:
        return profiles[name]
    known = ", ".join(tables) or "none"
    if not name:
        raise NoProfileChosen(f"choose a profile with profile= or $BES_PROFILE: {known}")
    raise SettingsError(f'there is no profile "{name}"; {file} has: {known}')


def parse_profile_names(text: str, file: Path) -> list[str]:
    """The keys at the top of the file count as a profile, unless another has their endpoint."""
    top = parse_toml(text, file)
    tables = top.get("profiles")
    names = sorted(tables) if isinstance(tables, dict) else []
    profiles = [parse_profile(text, file, name) for name in names]
    is_top_too = TOP_PROFILE in names or any(profile.endpoint == top.get("endpoint") for profile in profiles)
    return [TOP_PROFILE, *names] if "endpoint" in top and not is_top_too else names


def _settings_in(table: dict[str, Any], file: Path, profile: str) -> Settings:
    place = f"{file}: profiles.{profile}." if profile else f"{file}: "
    settings = Settings(profile=profile)
    for key, value in table.items():
        if key not in TEXT_KEYS + PATH_KEYS:
            raise SettingsError(f"{place}{key} is not a setting; the settings are: {', '.join(TEXT_KEYS + PATH_KEYS)}")
        if not isinstance(value, str):
            raise SettingsError(f"{place}{key} must be text, in quotes")
        if key in PATH_KEYS and value:
            value = os.path.abspath(file.parent / value)
        setattr(settings, key, value)
    if not settings.endpoint.startswith("https://"):
        raise SettingsError(f"{place}endpoint must be given, and start with https://")
    if settings.ca and settings.ca_pem:
        raise SettingsError(f"{place}ca_pem and ca cannot both be given")
    return settings
