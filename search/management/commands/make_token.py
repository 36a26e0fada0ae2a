from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser

from catalog.access import Role, role_of
from catalog.management.base import RbirCommand
from catalog.paths import readable
from search import tokens


class Command(RbirCommand):
    help = "Make an API token for an account and print it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("account", metavar="ACCOUNT", type=readable, help="whose role the token has")
        parser.add_argument("name", metavar="NAME", help="what the token is for, as the Tokens page lists it")

    def handle(self, account: str, name: str, **_: Any) -> None:
        owner = User.objects.filter(username=account).first()
        if owner is None:
            raise CommandError(f"There is no account {account}.")
        if role_of(owner) < Role.VIEWER:
            raise CommandError(f"The account {account} is inactive or has no role.")
        try:
            self.stdout.write(tokens.make(owner, name))
        except ValueError as error:
            raise CommandError(error) from error
