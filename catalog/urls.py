from catalog.pages import browsing, curating, libraries, status, uploading

urlpatterns = [
    pattern for page in (browsing, curating, libraries, status, uploading) for pattern in page.urlpatterns
]
