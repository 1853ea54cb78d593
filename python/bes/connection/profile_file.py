"""Writes one profile into a settings file, and leaves the rest of the file as it is."""
from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from ..errors import SettingsError
from .settings import SITE_KEYS, Settings, parse_profile, parse_toml, read_settings_text


class ProfileFile:
    def __init__(self, path: Path, profile: str) -> None:
        """Fails now if the file could not take the profile, so that no token is made in vain."""
        # A link, as into a folder of dotfiles, is followed and not replaced.
        self.path = path.resolve()
        self._profile = profile
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write_draft(self._text_with(Settings(endpoint="https://localhost"))).unlink()

    def save(self, settings: Settings) -> bool:
        """Says whether the profile is the file's default."""
        text = self._text_with(settings)
        self._write_draft(text).replace(self.path)
        return parse_toml(text, self.path).get("profile") == self._profile

    def _text_with(self, settings: Settings) -> str:
        old = read_settings_text(self.path) if self.path.exists() else ""
        has_default = bool({"profile", "endpoint"} & parse_toml(old, self.path).keys())
        lines = [] if has_default else [f"profile = {_quoted(self._profile)}"]
        lines += [self._without_profile(old), "", f"[profiles.{_quoted(self._profile)}]"]
        lines += [f"endpoint = {_quoted(settings.endpoint)}", f"token = {_quoted(settings.token)}"]
        if settings.ca_pem:
            lines.append(f"ca_pem = {_quoted(settings.ca_pem)}")
        tables = parse_toml(old, self.path).get("profiles")
        before = tables.get(self._profile, {}) if isinstance(tables, dict) else {}
        lines += [f"{key} = {_quoted(before[key])}" for key in SITE_KEYS if key in before]
        text = "\n".join(lines) + "\n"
        try:
            parse_profile(text, self.path, self._profile)
        except SettingsError as error:
            raise SettingsError(f'{self.path} cannot take the profile "{self._profile}", and was not changed: {error}') from None
        return text

    def _without_profile(self, text: str) -> str:
        """Comments stay, since those at a table's end are about the next table."""
        kept = []
        is_inside = False
        for line in text.split("\n"):
            if line.lstrip().startswith("["):
                is_inside = parse_toml(line, self.path) == {"profiles": {self._profile: {}}}
            if not is_inside or line.lstrip().startswith("#"):
                kept.append(line)
        return "\n".join(kept).strip()

    def _write_draft(self, text: str) -> Path:
        """Only its owner can read the draft."""
        descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=self.path.name, suffix=".new")
        with open(descriptor, "w", encoding="utf-8") as draft:
            draft.write(text)
            draft.flush()
            os.fsync(descriptor)
        return Path(name)


def _quoted(text: str) -> str:
    """TOML's strings are JSON's."""
    return json.dumps(text, ensure_ascii=False)
