"""Reads the RBIR_* variables, and refuses a bad one at start-up with the fix."""

import ipaddress
import json
import os
import re
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from catalog.paths import typed_path
from catalog.preset_names import preset_names
from rbir_site.network import Address, Network

SQLITE = "django.db.backends.sqlite3"
_YES, _NO = ("yes", "true", "on", "1"), ("no", "false", "off", "0")
_ORIGIN = re.compile(r"(https?)://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?")


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def whole_number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def yes_or_no(name: str) -> bool:
    if text(name, "no").lower() not in _YES + _NO:
        raise ImproperlyConfigured(f"{name} must be yes or no, not {text(name)!r}.")
    return text(name).lower() in _YES


def choice(name: str, choices: tuple[str, ...], default: str) -> str:
    if text(name, default).lower() not in choices:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {text(name)!r}.")
    return text(name, default).lower()


def _address(name: str, default: str) -> Address:
    try:
        return ipaddress.ip_address(text(name, default))
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must be an IP address with no port, such as 192.168.1.5, not {text(name)!r}."
        ) from error


def _origin(name: str) -> str:
    if not text(name):
        return ""
    if not (match := _ORIGIN.fullmatch(text(name).lower())):
        raise ImproperlyConfigured(
            f"{name} must look like https://photos.example.org, with no path, not {text(name)!r}."
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}"


def network(url: str, listen: str, proxy: str) -> Network:
    """From the variables of those names."""
    origin, address = _origin(url), _address(listen, "127.0.0.1")
    if address.is_unspecified and not origin:
        raise ImproperlyConfigured(
            f"With {listen}={address}, set {url} to the address that people open, such as http://nas:8000."
        )
    if not (origin.startswith("https:") or text(proxy)):
        return Network(address, origin, None)
    if not (address.is_loopback or text(proxy)):
        raise ImproperlyConfigured(f"With {listen}={address} and https, set {proxy} to the proxy's address.")
    return Network(address, origin, _address(proxy, "127.0.0.1" if address.version == 4 else "::1"))


def folder(name: str) -> Path | None:
    return typed_path(text(name)).resolve() if text(name) else None


def presets(name: str, default: str) -> list[str]:
    try:
        return preset_names(text(name, default))
    except ValueError as error:
        raise ImproperlyConfigured(f"{name}: {error}") from error


def server_url(name: str) -> str:
    try:
        _ = urlsplit(text(name)).port
    except ValueError:  # Its message would show a part of the password.
        raise ImproperlyConfigured(
            f"{name} is not a URL. In a password, write / as %2F, ? as %3F and # as %23."
        ) from None
    return text(name)


def database(name: str, sqlite_file: Path) -> dict[str, Any]:
    url = server_url(name)
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite:///")):
        raise ImproperlyConfigured(f"{name} must look like postgresql://user:password@host/name.")
    config: dict[str, Any] = (
        environ.Env.db_url_config(url) if url else {"ENGINE": SQLITE, "NAME": sqlite_file}
    )
    if config["ENGINE"] == SQLITE:
        # A deferred transaction that turns into a write fails at once instead of waiting its turn.
        config["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 60}
    else:  # A host that vanishes would otherwise hold its clients for hours.
        keepalives = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
        config["OPTIONS"] = (
            {"connect_timeout": 10, "tcp_user_timeout": 60_000} | keepalives | config.get("OPTIONS", {})
        )
    return config | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def storage(name: str, options: str, instead_of: str) -> dict[str, Any]:
    """An entry of STORAGES, from the variables of those names."""
    if not text(name):
        if text(options):
            raise ImproperlyConfigured(f"{options} is of no use without {name}.")
        return {"BACKEND": "catalog.storage.AtomicFileStorage"}
    if text(instead_of):
        raise ImproperlyConfigured(f"Set either {name} or {instead_of}, not both.")
    try:
        values = json.loads(text(options, "{}"))
    except ValueError:
        values = None
    if not isinstance(values, dict):  # The message leaves the value out, as it may hold keys.
        raise ImproperlyConfigured(f'{options} must be a JSON object, such as {{"bucket_name": "photos"}}.')
    return {
        "BACKEND": "catalog.storage.AdaptedStorage",
        "OPTIONS": {"backend": text(name), "options": values},
    }


def secret_key(name: str, data_dir: Path) -> str:
    """The given key, or the installation's own, which is made with the data folder on first use."""
    if text(name) and (len(text(name)) < 50 or len(set(text(name))) < 5):
        raise ImproperlyConfigured(f"{name} needs 50 or more random characters: `openssl rand -hex 32`.")
    path = data_dir / "secret_key"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(data_dir / "secret_key.lock"):
            path.touch(mode=0o600)
            if not path.read_text():
                path.write_text(secrets.token_urlsafe(50))
            return text(name) or path.read_text()
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use the data folder {data_dir} ({error.strerror}). Set RBIR_DATA_DIR to another."
        ) from error
