"""The secrets that programs show to the API."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import DatabaseError
from django.utils import timezone

from search.models import Token

# A use is noted only this often, so that reading does not queue up behind the MetaDB's writers.
USE_PRECISION = timedelta(minutes=10)


def _digest(secret: str) -> str:
    """A secret of 256 random bits needs neither salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def make(owner: User, name: str) -> str:
    """A new token's secret, which cannot be had again. Raises ValueError with the cause."""
    name = " ".join(name.split())
    if not (1 <= len(name) <= Token.MAX_NAME and name.isprintable()):
        raise ValueError(f"A token needs a name of 1 to {Token.MAX_NAME} printable characters.")
    secret = f"rbir_{secrets.token_hex(32)}"
    _, is_new = Token.objects.get_or_create(owner=owner, name=name, defaults={"digest": _digest(secret)})
    if not is_new:
        raise ValueError(f"There is already a token named “{name}”. Revoke it, or choose another name.")
    return secret


def owner_of(secret: str) -> User | None:
    """None if the token is unknown or revoked, or its owner is inactive."""
    live = Token.objects.filter(owner__is_active=True).select_related("owner")
    try:
        token = live.get(digest=_digest(secret))
    except Token.DoesNotExist:
        return None
    now = timezone.now()
    if token.used_at is None or now - token.used_at > USE_PRECISION:
        with suppress(DatabaseError):  # A full disk must not stop a search.
            Token.objects.filter(pk=token.pk).update(used_at=now)
    return token.owner
