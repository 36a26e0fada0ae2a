"""Libraries, and rescanning them."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
