from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path

from rbir_site import accounts

admin.site.site_header = admin.site.site_title = "RBIR admin"

urlpatterns = [
    path("", include("catalog.urls")),
    path("", include("search.urls")),
    path("welcome/<str:token>", accounts.welcome, name="welcome"),
    path("login/", accounts.SignIn.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
]
