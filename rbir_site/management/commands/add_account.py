import getpass
import sys
from typing import Any

from django.contrib.auth.forms import UserCreationForm
from django.core.management import CommandError, CommandParser
from django.db import transaction

from catalog.access import GROUPS, give_role
from catalog.management.base import RbirCommand


def _passwords() -> tuple[str, str]:
    if sys.stdin.isatty():
        return getpass.getpass("Password: "), getpass.getpass("Password again: ")
    line = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    return line, line


class Command(RbirCommand):
    help = "Add an account. The password is asked for, or read as one line from a pipe."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--role", choices=list(GROUPS), default="viewer", help="default: viewer")

    def handle(self, name: str, role: str, **_: Any) -> None:
        password, again = _passwords()
        if not password:
            raise CommandError("The password is empty.")
        form: UserCreationForm = UserCreationForm(
            {"username": name, "password1": password, "password2": again}
        )
        if not form.is_valid():
            raise CommandError(" ".join(str(error) for errors in form.errors.values() for error in errors))
        with transaction.atomic():
            give_role(form.save(), role)
        self.stdout.write(f"Added {form.instance.username} as {role}.")
