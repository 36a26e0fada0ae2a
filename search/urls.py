from django.urls import include, path

from search.pages import comparing, keeping, pointing, results, tokens

urlpatterns = [
    *pointing.urlpatterns,
    *results.urlpatterns,
    *comparing.urlpatterns,
    *keeping.urlpatterns,
    *tokens.urlpatterns,
    path("api/", include("search.api.urls")),
]
