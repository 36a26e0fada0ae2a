from benchmarks import replicas
from benchmarks.pages import Tour
from catalog.lookups.refreshing import refresh_lookups
from catalog.models import File, Image, Job, Keyword, Placement
from search.catch_up import catch_up


def visits_at(size):
    replicas.grow(size, whole_rows=False)
    catch_up()
    replicas.queue_replicas()
    tour = Tour()
    return {label: tour.visit(address) for label, address in tour.addresses().items()}


def test_no_page_makes_more_queries_in_a_larger_catalogue(collection):
    # Lists grow from a part of a page to a whole one, so a query for each row would show.
    few, many = visits_at(20), visits_at(700)
    assert (File.objects.count(), Job.objects.count()) == (700, 693)
    assert {"browse", "results", "compare", "status", "admin:catalog_file_changelist"} < set(few) <= set(many)
    assert {label: visit.status for label, visit in many.items() if visit.status not in (200, 302, 403)} == {}
    few["results late page"] = few["results"]  # With so few photos it is empty, and reads nothing.
    counts = {label: (len(few[label].queries), len(many[label].queries)) for label in few}
    assert {label: pair for label, pair in counts.items() if pair[0] != pair[1]} == {}


def test_replicas_have_the_rows_that_an_import_would_write(collection):
    replicas.grow(250, whole_rows=True)

    def rows():
        return [sorted(model.objects.values_list("pk", flat=True)) for model in (Keyword, Placement)]

    written = rows()
    refresh_lookups(list(Image.objects.all()))
    assert rows() == written
