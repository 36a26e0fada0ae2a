from django.contrib import admin
from django.http import HttpRequest


class RoleAdminSite(admin.AdminSite):
    site_header = site_title = "RBIR admin"

    def has_permission(self, request: HttpRequest) -> bool:
        """By role, so that there is no staff flag to keep in step."""
        return request.user.has_module_perms("auth")
