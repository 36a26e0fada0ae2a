"""Nothing that a user can name is missing from the manual."""

import re

from benchmarks.__main__ import BENCHMARKS
from search import query, results
from search.exports import _COLUMNS, FORMATS
from segmentation.presets import PRESETS
from segmentation.segmenters import SEGMENTERS
from segmentation.weights import MODELS
from tests.manual.commands import OURS, parser
from tests.manual.pages import PAGES, blocks, page, rows, spans
from tests.programs import ROOT

SETTING = re.compile(r"RBIR_[A-Z_]+")


def named(name):
    """The words that a page has as code."""
    code = spans(page(name)) + blocks("json", texts=[page(name)])
    return set(re.findall(r"[\w-]+", " ".join(code)))


def first_column(name):
    return [span for row in rows(page(name)) for span in spans(row[0])]


def keys(model):
    return {field.alias or name for name, field in model.model_fields.items() if not field.exclude}


def test_every_setting_has_a_row_and_no_page_invents_one():
    read = set(SETTING.findall((ROOT / "rbir_site" / "settings.py").read_text()))
    assert read == set(first_column("settings"))
    assert set(SETTING.findall(" ".join(PAGES.values()))) <= read


def test_every_command_has_a_row_with_all_its_options():
    usages = [usage.split() for usage in first_column("commands")]
    assert sorted({usage[0] for usage in usages}) == OURS
    for name in OURS:
        listed = {word.strip("[]") for usage in usages if usage[0] == name for word in usage}
        offered = set(re.findall(r"(?<=[ \[(])--?[a-z][\w-]*", parser(name).format_usage()))
        djangos = {"-h", "-v", "--version", "--settings", "--pythonpath", "--traceback"}
        djangos |= {"--no-color", "--force-color"}
        assert {word for word in listed if word.startswith("-")} == offered - djangos, name


def test_every_preset_has_a_row():
    assert set(PRESETS) <= set(first_column("presets"))


def test_every_segmenter_is_described():
    assert set(SEGMENTERS) <= named("segmenters")


def test_every_key_of_a_query_and_its_answer_is_described():
    models = [model for model in query.Strict.__subclasses__() if model.__module__ == query.__name__]
    assert query.Query in models
    for model in [*models, results.Answer, results.Result, results.Match]:
        assert keys(model) - named("queries") == set()


def test_every_export_and_its_columns_are_described():
    assert {export.file_name for export in FORMATS.values()} <= set(first_column("formats"))
    listing = page("formats").partition("The CSV's columns are")[2].partition(". ")[0]
    assert spans(listing) == _COLUMNS


def test_every_benchmark_has_its_command():
    assert set(re.findall(r"-m\s+benchmarks\s+(\w+)", " ".join(PAGES.values()))) == set(BENCHMARKS)


def test_the_readme_credits_every_model():
    licences = PAGES[ROOT / "README.md"].partition("## Credits and licences")[2]
    assert all(f"huggingface.co/{model.repository})" in licences for model in MODELS.values())
