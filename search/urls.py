from django.urls import path

from search import views

urlpatterns = [
    path("images/<int:image_id>/", views.image, name="image"),
    path("images/<int:image_id>/core/", views.core, name="core"),
    path("search/", views.results, name="results"),
]
