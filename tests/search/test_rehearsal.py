from search import rehearsal
from search.answers import answer
from search.query import QueryError


def test_each_preset_is_searched_though_one_fails(collection, monkeypatch):
    hits = {}

    def watched(query):
        hits[query.preset] = len(answer(query).results)
        raise QueryError("Too late.")

    monkeypatch.setattr(rehearsal, "answer", watched)
    rehearsal.rehearse()
    assert hits == {"objects": 6, "same": 6}
