import csv
import io
import json

import numpy as np
import PIL.Image
import pytest
from django.core.management import CommandError, call_command

from catalog.models import Image
from search.evaluation.experiment import Experiment
from search.evaluation.labelled import LabelledQuery, LabelledSet
from tests.programs import ROOT


@pytest.fixture
def classes(tmp_path):
    """Three reds and three blues, of which one is mislabelled."""
    rng = np.random.default_rng(0)
    for number, (label, colour) in enumerate([("red", 0), ("red", 0), ("blue", 0), *[("blue", 2)] * 3]):
        pixels = rng.integers(0, 60, (32, 32, 3), np.uint8)
        pixels[..., colour] += 190
        (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(tmp_path / "set" / label / f"{number}.png")
    return tmp_path / "set"


def evaluate(folder, text):
    (folder.parent / "experiment.toml").write_text(text, encoding="utf-8-sig")
    out = folder.parent / "report"
    call_command("evaluate", folder, folder.parent / "experiment.toml", "--out", out, stdout=io.StringIO())
    return out


def test_a_sweep_is_measured_and_the_catalogue_is_left_alone(data_dir, classes):
    (classes / "red" / "LICENSE").write_text("not a photo, so neither a query nor an answer")
    out = evaluate(
        classes, 'precision_at = [2]\n[sweep]\npreset = "whole:colour_histogram"\nselect = ["box", 1]'
    )
    rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert [row["select"] for row in rows] == ["box", "1"]
    # The true reds find each other and the false blue, which finds no blue; the true blues find each other.
    assert [float(row["precision_at_2"]) for row in rows] == pytest.approx(
        [(0.5 + 0.5 + 0 + 3) / 6] * 2, abs=1e-4
    )
    assert all(float(row["index_ms"]) > 0 and float(row["query_ms"]) > 0 for row in rows)
    assert all(PIL.Image.open(out / name).width > 500 for name in ("quality.png", "timings.png"))
    assert not Image.objects.exists()
    assert not list(data_dir.iterdir())


def test_average_precision_counts_what_is_never_returned(tmp_path):
    labelled = LabelledSet("set", tmp_path, {1: {"own", "a", "b", "never"}}, [])
    scores = labelled.score(LabelledQuery(image="own", label=1), ["own", "a", "x", "b"], [2, 10])
    assert scores == pytest.approx([(1 / 1 + 2 / 3) / 3, 1 / 2, 2 / 10])


def test_copies_of_a_file_are_one_photo(tmp_path):
    query = LabelledQuery(image="a2", label=1)
    labelled = LabelledSet("set", tmp_path, {1: {"a1", "a2", "b1", "b2"}}, [query])
    labelled = labelled.as_indexed({"a1": "A", "a2": "A", "b1": "B", "b2": "B", "x": "X"})
    assert labelled.score(query, ["a1", "x", "b2"], []) == [0.5]


def test_labels_and_queries_can_come_as_lists(tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps({"a.jpg": [1, "x"], "b.jpg": [1]}))
    (tmp_path / "queries.jsonl").write_text('{"image": "a.jpg", "label": 1, "box": [0, 0, 0.5, 1]}\n\n')
    labelled = LabelledSet.load(tmp_path)
    assert labelled.members[1] == {"a.jpg", "b.jpg"}
    assert [query.box for query in labelled.queries] == [[0, 0, 0.5, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sweep]\npreset = whole", "not TOML"),
        ('[sweep]\nmatcher = "irm"', "needs a preset"),
        ('[sweep]\npreset = "hole"', "no preset 'hole'"),
        ('[sweep]\npreset = "objects"\nmatchers = ["irm"]', "matchers"),
        ('[sweep]\npreset = "objects"\nselect = 0', "select"),
        ('[sweep]\npreset = "objects"\nselect = "2"', "select"),
        ("[sweep]\npreset = []", "nothing to try"),
    ],
)
def test_a_bad_experiment_names_its_cause(classes, text, cause):
    with pytest.raises(CommandError, match=cause):
        evaluate(classes, text)


@pytest.mark.parametrize("path", sorted((ROOT / "experiments").glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_experiments_are_valid(path):
    assert len(Experiment.load(path).runs()) > 1
