from search.pages import comparing, keeping, pointing, results

urlpatterns = [*pointing.urlpatterns, *results.urlpatterns, *comparing.urlpatterns, *keeping.urlpatterns]
