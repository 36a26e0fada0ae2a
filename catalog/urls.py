from catalog.pages import browsing, curating, keywords, libraries, removing, status, uploading

_pages = (browsing, curating, keywords, libraries, removing, status, uploading)
urlpatterns = [pattern for page in _pages for pattern in page.urlpatterns]
