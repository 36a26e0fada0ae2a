from django.urls import path

from catalog import views

urlpatterns = [
    path("", views.browse, name="browse"),
    path("folders/", views.list_folders, name="folders"),
    path("tags/", views.list_tags, name="tags"),
    path("progress/", views.progress, name="progress"),
    path("failures/", views.failures, name="failures"),
    path("upload/", views.upload, name="upload"),
    path("tag/", views.tag, name="tag"),
    path("previews/<int:image_id>/<slug:stamp>/<slug:size>.jpg", views.preview, name="preview"),
]
