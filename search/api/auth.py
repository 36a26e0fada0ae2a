"""Who is calling: a token's owner, a signed-in person, or anyone."""

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from catalog.access import Role, request_role, role_of
from search import tokens


class Bearer(HttpBearer):
    """Lets in those who have a role. Ninja keeps the caller's own as `request.auth`."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def __call__(self, request: HttpRequest) -> Role:
        role = super().__call__(request)
        if role is None:
            role = self._by_session(request)
        return role

    def authenticate(self, request: HttpRequest, token: str) -> Role:
        owner = tokens.owner_of(token.strip())
        if owner is None:  # Even in public mode: a script must learn that its token has died.
            raise HttpError(401, "The token is unknown or revoked, or its account is inactive.")
        return self._sufficient(role_of(owner))

    def _by_session(self, request: HttpRequest) -> Role:
        role = request_role(request)
        if not request.user.is_authenticated:
            if role < self.role:
                raise HttpError(401, 'This needs a token, in the header "Authorization: Bearer TOKEN".')
            return role
        self._sufficient(role)
        if check_csrf(request):
            raise HttpError(403, 'With a session, this needs the CSRF token in the header "X-CSRFToken".')
        return role

    def _sufficient(self, role: Role) -> Role:
        if role < self.role:
            raise HttpError(403, f"This needs the role {max(self.role, Role.VIEWER).name.lower()}.")
        return role
