"""The manual's examples work as printed. The API's and the keyword sheet run beside their code's tests."""

import importlib
import io
import json
import re
import shlex
import sys
import tomllib
from types import ModuleType

import PIL.Image
import pytest
from django.core.management import call_command

from catalog.preset_names import known_preset, preset_names
from search.answers import answer
from search.evaluation.experiment import Experiment
from search.query import Query
from search.results import Answer
from segmentation.presets import Preset, Use
from segmentation.segmenters import Segmenter
from tests.indexing import import_now
from tests.manual.commands import parser
from tests.manual.pages import PAGES, blocks, page, rows, spans
from tests.programs import ROOT

HARMLESS = {"import_images", "search", "segment", "check_index"}
COSTLY = re.compile("objects-large|same-fine")  # A download of 346 MB, and four times the tokens.
PYTHON = blocks("python")
NEW_MODULE = re.compile(r"# (\S+)\.py\n")


def commands(lines):
    """The arguments of each line that runs RBIR."""
    found = (
        re.match(r"(?:\w+=\S+ )*(?:rbir|\S*manage\.py|\S*python manage\.py) (.+)", line) for line in lines
    )
    return [shlex.split(line[1], comments=True) for line in found if line]


def shell_lines(*texts):
    return [line for block in blocks("sh", "", texts=texts) for line in block.splitlines()]


def value_of(option, arguments):
    return arguments[arguments.index(option) + 1] if option in arguments else None


@pytest.fixture
def workplace(collection, photos, monkeypatch):
    """The folder and the photo that the examples speak of."""
    monkeypatch.chdir(photos.parent)
    with PIL.Image.open(photos / "chelsea.png") as cat:
        cat.save("a.jpg")


def test_commands_have_the_options_and_presets_that_examples_give_them():
    examples = commands(shell_lines() + [span for text in PAGES.values() for span in spans(text)])
    assert len(examples) > 25
    for name, *arguments in examples:
        options = parser(name)._option_string_actions
        assert not [word for word in arguments if word.startswith("--") and word not in options], name
        if preset := value_of("--preset", arguments):
            known_preset(preset)
        if presets := value_of("--presets", arguments):
            preset_names(presets)


def test_scripts_have_the_options_that_examples_give_them():
    lines = shell_lines() + [span for text in PAGES.values() for span in spans(text)]
    examples = [found for line in lines if (found := re.search(r"(scripts/\w+|-m benchmarks) ([^#]*)", line))]
    assert len(examples) > 15
    for program, arguments in (example.groups() for example in examples):
        source = (ROOT / program.replace("-m benchmarks", "benchmarks/__main__.py")).read_text()
        options = set(re.findall(r"--\w+", arguments)) - {"--help"}
        assert options <= set(re.findall(r"--\w+", source)), program


def test_the_harmless_commands_run(workplace, photos):
    lines = [line for line in shell_lines(page("commands"), page("presets")) if not COSTLY.search(line)]
    examples = [example for example in commands(lines) if example[0] in HARMLESS]
    assert {example[0] for example in examples} == HARMLESS
    for name, *arguments in examples:
        if name == "import_images":  # Indexed here first, which spares the command its worker processes.
            arguments[0], presets = "photos", value_of("--presets", arguments)
            import_now(photos, presets and preset_names(presets))
        out = io.StringIO()
        call_command(name, *arguments, stdout=out, stderr=io.StringIO())
        assert name != "search" or "chelsea.png" in out.getvalue(), arguments
    assert (photos.parent / "regions" / "a.ree").exists()


def test_every_query_is_answered_and_every_answer_has_todays_keys(workplace, collection, photos):
    cat = collection["chelsea.png"].pk
    examples = [json.loads(re.sub(r'"image": \d+', f'"image": {cat}', block)) for block in blocks("json")]
    queries = [Query.model_validate(example) for example in examples if "results" not in example]
    answers = [example for example in examples if "results" in example]
    assert queries
    assert answers
    for query in queries:
        if query.features:
            import_now(photos, [f"{use.segmenter or 'tree'}:{use.name}" for use in query.features])
        assert answer(query).results
    for example in answers:
        Answer.model_validate(example, extra="forbid")


def test_every_experiment_is_valid():
    assert [Experiment.model_validate(tomllib.loads(block)).runs() for block in blocks("toml")]


@pytest.mark.parametrize(
    "code", [code for code in PYTHON if not NEW_MODULE.match(code)], ids=lambda _: "block"
)
def test_python_runs(code):
    exec(code, {})


def test_a_feature_a_segmenter_and_a_preset_are_added_as_described(data_dir, photos, monkeypatch):
    names = {"Segmenter": Segmenter, "Preset": Preset, "Use": Use}
    for code in filter(NEW_MODULE.match, PYTHON):
        module = ModuleType(NEW_MODULE.match(code)[1].replace("/", "."))
        exec(code, vars(module))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        names |= vars(module)
    entries = [spans(" ".join(row)) for row in rows(page("architecture")) if row[0].endswith(".py`")]
    for file, registry, entry in entries:
        module = importlib.import_module(file.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        [(name, value)] = eval(f"{{{entry}}}", names).items()
        monkeypatch.setitem(getattr(module, registry), name, value)

    import_now(photos, ["tones"])

    reference = {"file": str(photos / "coffee.png"), "parts": [{"box": [0, 2 / 3, 1, 1]}]}
    best = answer(Query.model_validate({"references": [reference], "preset": "tones"})).results[0]
    assert (best.path, best.matches[0].region) == ("coffee.png", 2)
