"""Chooses the settings from the arguments, the variables and the files, by the same rules as the command."""
from __future__ import annotations

import getpass
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

from ..errors import SettingsError
from ..fields import PathName
from .settings import PEM_START, Method, Settings, base_url, parse_profile, parse_profile_names, read_settings_text

SHARED_FILE = Path("/etc/bes/client.toml")

log = logging.getLogger("bes")


def variable(name: str) -> str:
    return os.environ.get(name, "")


def user_folder(xdg_variable: str, usual_place: str) -> Path:
    return Path(variable(xdg_variable) or os.path.expanduser(f"~/{usual_place}"))


def own_settings_file(config: PathName | None) -> Path:
    named = config or variable("BES_CONFIG")
    if named:
        return Path(named).expanduser()
    return user_folder("XDG_CONFIG_HOME", ".config") / "bes/client.toml"


def find_settings(config: PathName | None, profile: str | None, endpoint: str | None) -> Settings:
    url = "" if config or profile or endpoint else variable("BES_URL").strip()
    if url and not url.startswith("https://"):
        raise SettingsError("$BES_URL must start with https://")
    endpoint = endpoint or url
    authority = variable("BES_CA")
    token = variable("BES_TOKEN")
    needs_no_file = url and authority and token
    saved = Settings() if needs_no_file else _saved_settings(config, profile, has_endpoint=bool(endpoint))
    settings = replace(saved, endpoint=endpoint or saved.endpoint)
    settings.is_profiles_service = saved.has_endpoint(settings.endpoint)

    has_own_authority = bool(saved.ca or saved.ca_pem)
    if authority and (url or not has_own_authority):
        _take_authority(settings, authority)
        is_saved_service = saved.has_endpoint(settings.endpoint)
    else:
        is_saved_service = saved.is_same_service(settings.endpoint)
    settings.ca = settings.ca or variable("X509_CERT_DIR")

    # The saved secrets are for the saved service, and the endpoint may name another.
    if not is_saved_service:
        settings.password = settings.partition = settings.project = settings.qos = ""
        if settings.token:
            settings.token_source = "the settings"
    keeps_own_login = not url and is_saved_service and _has_own_login(saved)
    if token and not keeps_own_login:
        settings.token = token
        # No service can prove that it made an issuer's access token, so that goes only to the address beside it.
        is_access_token = token.count(".") == 2
        settings.token_source = "" if url and is_access_token else "$BES_TOKEN"
    elif token and token != settings.token:
        log.warning("$BES_TOKEN is ignored, since the settings have a login of their own")

    # A proxy's file holds its key too.
    if proxy := variable("X509_USER_PROXY"):
        settings.cert = settings.key = proxy
    if settings.method is Method.PASSWORD and not settings.password:
        settings.password = _typed_password(settings)
    return settings


def profile_names(config: PathName | None) -> list[str]:
    file = _settings_file(config)
    return [] if file is None else parse_profile_names(read_settings_text(file), file)


def _candidate_files(config: PathName | None) -> list[Path]:
    return [own_settings_file(config), user_folder("XDG_STATE_HOME", ".local/state") / "besd/client.toml", SHARED_FILE]


def _settings_file(config: PathName | None) -> Path | None:
    if config or variable("BES_CONFIG"):
        return own_settings_file(config)
    return next((file for file in _candidate_files(config) if os.path.exists(file)), None)


def _saved_settings(config: PathName | None, profile: str | None, has_endpoint: bool) -> Settings:
    if file := _settings_file(config):
        return parse_profile(read_settings_text(file), file, profile or variable("BES_PROFILE"))
    if has_endpoint and not profile:
        return Settings()
    raise SettingsError(
        f"found no settings in {', '.join(map(str, _candidate_files(config)))}; "
        "run python -m bes login HOST, or set $BES_URL, $BES_CA and $BES_TOKEN"
    )


def _take_authority(settings: Settings, authority: str) -> None:
    """A CI system keeps a secret as a file, or as the variable's own text."""
    if PEM_START in authority:
        settings.ca, settings.ca_pem = "", authority
    elif os.path.exists(authority):
        settings.ca, settings.ca_pem = authority, ""
    else:
        raise SettingsError("$BES_CA is neither a certificate in PEM, nor the name of a file or folder")


def _has_own_login(settings: Settings) -> bool:
    """MUNGE or the login socket at the top of a file is the site's login for everyone, so a token wins over it."""
    has_chosen_socket = settings.profile and (settings.munge_socket or settings.login_socket)
    has_password = settings.user and settings.password
    return bool(has_chosen_socket or has_password or settings.token or settings.cert)


def _typed_password(settings: Settings) -> str:
    whose = f"{settings.user} at {base_url(settings.endpoint)}"
    if not _can_ask():
        raise SettingsError(
            f"the settings have no password for {whose}, and there is no terminal to ask on; "
            "scripts can use a token in $BES_TOKEN"
        )
    return getpass.getpass(f"Password for {whose}: ")


def _can_ask() -> bool:
    is_notebook = "ipykernel" in sys.modules
    if is_notebook or (sys.stdin is not None and sys.stdin.isatty()):
        return True
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return False
    return True
