"""One hit beside the query."""

urlpatterns: list = []
