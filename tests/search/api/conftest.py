import pytest
from django.test import Client

from search import tokens


@pytest.fixture
def caller(account):
    """caller("editor") sends a token of account("editor"), has no session, and is held to CSRF checks."""

    def caller(role):
        user = account(role)
        secret = tokens.make(user, f"number {user.tokens.count()}")
        return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})

    return caller


@pytest.fixture
def editor(caller):
    return caller("editor")
