from catalog.pages import browsing, keywords, libraries, previewing, removing, status, tagging, uploading

_pages = (browsing, keywords, libraries, previewing, removing, status, tagging, uploading)
urlpatterns = [pattern for page in _pages for pattern in page.urlpatterns]
