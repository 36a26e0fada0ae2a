import pytest
from django.core.management import CommandError, call_command

from catalog import indexing, jobs
from catalog.models import File, Job
from search.answers import answer
from search.catch_up import catch_up
from search.query import Query


def test_search_answers_alike_at_every_step_of_a_reindex(collection, monkeypatch):
    def found():
        query = Query(references=[{"image": collection["chelsea.png"].pk}], preset="objects")
        return [(result.image, result.distance) for result in answer(query).results]

    monkeypatch.setattr(jobs, "BATCH_SIZE", 2)
    before, steps = found(), []
    jobs.reindex(File.objects.all())
    while indexing.index_batch():
        steps.append(found())
        catch_up()
        steps.append(found())
    assert len(before) >= 5
    assert steps == [before] * 6


def test_the_command_queues_what_is_chosen_and_says_that_indexing_is_paused(collection, photos):
    call_command("reindex", "--pause")
    with pytest.raises(CommandError, match="has paused indexing"):
        call_command("reindex", "--library", f"{photos}/trip/../", "--preset", "same")
    assert list(Job.objects.values_list("preset", flat=True)) == ["same"] * 6
    call_command("reindex", "--resume")
    assert jobs.has_work()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--library", "nowhere"], "not a library"),
        (["--preset", "thesis"], "Nothing here is indexed with the preset 'thesis'"),
        (["--pause", "--failed"], "no other option"),
    ],
)
def test_a_bad_choice_is_refused_with_the_cause(data_dir, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("reindex", *arguments)
