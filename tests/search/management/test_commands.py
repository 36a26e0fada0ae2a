import io
import json

import pytest
from django.core.management import CommandError, call_command

from search.builds import all_indexes


def run(*arguments, out=None):
    out = out or io.StringIO()
    call_command(*map(str, arguments), stdout=out)
    return out.getvalue()


def test_search_takes_an_id_or_a_file(collection, photos):
    image = collection["coffee.png"]
    by_id = json.loads(run("search", image.pk, "--regions", "1, 4", "-k", 2, "--json"))
    assert [result["rank"] for result in by_id["results"]] == [1, 2]
    assert by_id["results"][0].keys() == {"rank", "image", "path", "distance", "score", "matches"}
    assert by_id["stats"]["images"] == 6
    table = run("search", photos / "chelsea.png", "--box", "0.2,0.1,0.85,0.95", "-k", 2)
    assert "trip/cat_pasted.jpg" in table


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--box", "a,b"], "expected something like"),
        (["--box", "5,5,90,90"], "not pixels"),
        (["-k", "0"], "k: "),
    ],
)
def test_bad_options_name_their_cause(data_dir, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        run("search", 1, *arguments)


def test_a_batch_saved_on_windows_is_answered_line_by_line(collection, tmp_path):
    line = json.dumps({"references": [{"image": collection["coffee.png"].pk}], "k": 1})
    batch = tmp_path / "batch.jsonl"
    batch.write_text(f"{line}\n\nnot json\n{line}\n", encoding="utf-8-sig", newline="\r\n")
    out = io.StringIO()
    with pytest.raises(CommandError, match="1 of the queries"):
        run("search", "--batch", batch, out=out)

    first, second, third = map(json.loads, out.getvalue().splitlines())
    assert first["results"] == third["results"]
    assert first["results"][0]["path"] == "coffee.png"
    assert second["error"].startswith("Line 3")


def test_check_index_finds_one_flipped_bit_and_repairs_it(collection, data_dir):
    search = ("search", collection["coffee.png"].pk, "--regions", "2")
    before = run(*search)
    assert "sound, 6 images" in run("check_index")
    segment = next(data_dir.glob("index/*objects*/*/*.segment"))
    content = bytearray(segment.read_bytes())
    content[1000] ^= 1
    segment.unlink()
    segment.write_bytes(content)

    with pytest.raises(CommandError, match="--repair"):
        run("check_index")
    assert "rebuilt, 6 images" in run("check_index", "--repair")
    assert "damaged" not in run("check_index")
    assert run(*search) == before


def test_check_index_finds_an_image_that_the_index_lacks(collection):
    all_indexes()[0].current_build().index.delete([collection["coffee.png"].pk])
    with pytest.raises(CommandError, match="Damaged indexes: 1"):
        run("check_index")
