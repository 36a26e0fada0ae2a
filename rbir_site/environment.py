"""Reads the RBIR_* variables, and refuses a bad one at start-up with the fix."""

import os
import secrets
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from catalog.paths import typed_path
from catalog.preset_names import preset_names

SQLITE = "django.db.backends.sqlite3"


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def whole_number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def folder(name: str) -> Path | None:
    return typed_path(text(name)).resolve() if text(name) else None


def presets(name: str, default: str) -> list[str]:
    try:
        return preset_names(text(name, default))
    except ValueError as error:
        raise ImproperlyConfigured(f"{name}: {error}") from error


def database(name: str, sqlite_file: Path) -> dict[str, Any]:
    url = text(name)
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite:///")):
        raise ImproperlyConfigured(f"{name} must look like postgresql://user:password@host/name.")
    config = environ.Env.db_url_config(url) if url else {"ENGINE": SQLITE, "NAME": sqlite_file}
    if config["ENGINE"] == SQLITE:
        # A deferred transaction that turns into a write fails at once instead of waiting its turn.
        config["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 60}
    return config | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def secret_key(data_dir: Path) -> str:
    """The installation's own key, made with the data folder on first use."""
    path = data_dir / "secret_key"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(data_dir / "secret_key.lock"):
            path.touch(mode=0o600)
            if not path.read_text():
                path.write_text(secrets.token_urlsafe(50))
            return path.read_text()
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use the data folder {data_dir} ({error.strerror}). Set RBIR_DATA_DIR to another."
        ) from error
