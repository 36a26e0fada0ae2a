from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView

from catalog.access import Role, needs
from rbir_site import accounts

anyone = needs(Role.NOBODY)

urlpatterns = [
    path("", include("catalog.urls")),
    path("", include("search.urls")),
    path("welcome/<str:token>", accounts.welcome, name="welcome"),
    path("login/", anyone(accounts.SignIn.as_view()), name="login"),
    path("logout/", anyone(LogoutView.as_view()), name="logout"),
    path("password/", accounts.change_password, name="password_change"),
    path(
        "favicon.ico", anyone(RedirectView.as_view(url=f"{settings.STATIC_URL}favicon.svg")), name="favicon"
    ),
    path("admin/", admin.site.urls),
]
