import io
import json
import os
import subprocess
import threading

import numpy as np
import PIL.Image
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection

from catalog.indexing import index_batch
from catalog.models import File, Image
from search.catch_up import catch_up
from tests.indexing import index_now, stored_region_map
from tests.programs import ROOT, find_program

BOX = [0.15, 0, 0.9, 1]


def post(client, path, body):
    return client.post(f"/api/{path}", body, "application/json")


def printed(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out)
    return out.getvalue().strip()


def command_results(photo):
    return json.loads(printed("search", photo, "--box", ",".join(map(str, BOX)), "-k", 3, "--json"))[
        "results"
    ]


def sent(path):
    return SimpleUploadedFile(path.name, path.read_bytes())


def test_searches_give_the_command_lines_answers(editor, collection, photos, data_dir):
    cat = collection["chelsea.png"].pk
    query = {"references": [{"image": cat, "parts": [{"box": BOX}]}], "k": 3}
    expected = command_results(cat)
    assert "trip/cat_pasted.jpg" in [result["path"] for result in expected]
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        response = editor.generic("POST", "/api/search", json.dumps(query).encode(encoding), "text/plain")
        assert response.json()["results"] == expected

    answers = post(editor, "search/batch", {"queries": [7, query, {"references": [{"image": 0}]}]}).json()
    assert [list(answer) for answer in answers["answers"]] == [
        ["error"],
        ["results", "stats", "partial"],
        ["error"],
    ]
    assert answers["answers"][1]["results"] == expected
    assert answers["answers"][2] == {"error": "There is no image 0."}

    text, expected = (
        json.dumps({"references": [{"parts": [{"box": BOX}]}], "k": 3}),
        command_results(photos / "chelsea.png"),
    )
    before = set((data_dir / "media").rglob("*"))
    for field in (text, SimpleUploadedFile("q.json", text.encode())):
        response = editor.post("/api/search/photo", {"photo": sent(photos / "chelsea.png"), "query": field})
        assert response.json()["results"] == expected
    whole = editor.post("/api/search/photo", {"photo": sent(photos / "rocket.jpg")}).json()
    assert whole["results"][0]["path"] == "rocket.jpg"
    assert (set((data_dir / "media").rglob("*")), File.objects.count()) == (before, len(collection))

    bad = editor.post("/api/search/photo", {"photo": SimpleUploadedFile("notes.jpg", b"words")})
    assert (bad.status_code, bad.json()["error"][:22]) == (422, "Cannot read notes.jpg:")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": "5"}, "no field k"),
        ({"query": '{"references": [{"image": 1}]}'}, "No reference is the photo"),
        ({"query": '{"references": 3}'}, "references"),
        ({"query": "k=5"}, "Expected JSON"),
    ],
)
def test_nothing_beside_a_photo_is_ignored(editor, fields, cause):
    response = editor.post("/api/search/photo", {"photo": SimpleUploadedFile("a.jpg", b"x"), **fields})
    assert response.status_code == 422
    assert cause in response.json()["error"]


def test_no_request_names_a_file(editor, photos):
    cat = photos / "chelsea.png"
    for reference in ({"file": str(cat)}, {"image": 1, "parts": [{"mask_file": str(cat)}]}):
        query = {"references": [reference]}
        refusals = [
            post(editor, "search", query).json(),
            post(editor, "search/batch", {"queries": [query]}).json()["answers"][0],
            editor.post("/api/search/photo", {"photo": sent(cat), "query": json.dumps(query)}).json(),
        ]
        assert all("/api/search/photo" in refusal["error"] for refusal in refusals)
    schemas = editor.get("/api/openapi.json").json()["components"]["schemas"]
    keys = {key for schema in schemas.values() for key in schema.get("properties", ())}
    assert keys & {"image", "mask", "file", "mask_file"} == {"image", "mask"}


def test_images_are_listed_tagged_removed_and_restored(editor, caller, collection, data_dir, photos):
    ids, pasted = (
        sorted((image.pk for image in collection.values()), reverse=True),
        collection["trip/cat_pasted.jpg"].pk,
    )

    def listed(**parameters):
        page = editor.get("/api/images", parameters).json()
        return [image["image"] for image in page["images"]], page["before"]

    assert listed(limit=3) == (ids[:3], ids[2])
    assert listed(limit=3, before=ids[2]) == (ids[3:], None)
    assert listed(folder="trip") == listed(keywords="pasted") == ([pasted], None)

    assert post(editor, "tags/add", {"tag": "pets", "images": [ids[0], 0]}).status_code == 404
    assert editor.get("/api/tags").json() == {"tags": []}
    post(editor, "tags/add", {"tag": "pets", "images": ids})
    assert post(editor, "tags/add", {"tag": " cat ", "images": [pasted]}).json()["tags"] == {
        str(pasted): ["cat", "pets"]
    }
    assert listed(tags=["pets", "cat"]) == listed(tags=["cat", "pets"]) == ([pasted], None)
    post(editor, "tags/remove", {"tag": "Pets", "images": ids})
    assert editor.get("/api/tags").json() == {"tags": [{"name": "cat", "images": 1}]}

    described = editor.get(f"/api/images/{pasted}").json()
    assert (described["path"], described["width"], described["tags"]) == ("trip/cat_pasted.jpg", 512, ["cat"])
    assert editor.post(f"/api/images/{pasted}/restore").status_code == 404
    assert editor.delete(f"/api/images/{pasted}").json() == {"image": pasted, "removed": True}
    assert all(
        editor.get(f"/api/images/{pasted}{end}").status_code == 404 for end in ("", "/preview", "/regions")
    )
    hits = post(editor, "search", {"references": [{"image": collection["chelsea.png"].pk}]}).json()["results"]
    assert {hit["image"] for hit in hits} == set(listed()[0]) == set(ids) - {pasted}
    assert editor.post(f"/api/images/{pasted}/restore").json() == {"image": pasted, "removed": False}
    assert editor.get(f"/api/images/{pasted}").json() == described

    status = caller("viewer").get("/api/status").json()
    assert status == {
        "images": 6,
        "waiting": 0,
        "failed": 0,
        "no_worker": False,
        "presets": ["objects", "same"],
    }
    assert caller("admin").get("/api/status/details").json()["images"] == 6


def test_regions_are_those_that_are_stored(editor, collection):
    cat = collection["chelsea.png"]
    for segmenter in (None, "static"):
        told = editor.get(
            f"/api/images/{cat.pk}/regions", {"segmenter": segmenter} if segmenter else {}
        ).json()
        lengths, leaves = np.transpose(told["runs"])
        labels = np.repeat(leaves, lengths).reshape(told["height"], told["width"])
        assert np.array_equal(labels, stored_region_map(cat.pk, "objects", segmenter).labels)
        masks = [np.isin(labels, range(*region["leaves"])) for region in told["regions"]]
        for region, mask in zip(told["regions"], masks, strict=True):
            rows, columns = np.nonzero(mask)
            box = np.divide(
                [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], labels.shape[::-1] * 2
            )
            assert [*region["box"], region["area"]] == pytest.approx([*box, mask.mean()], abs=1e-5)
            around = [n for n, other in enumerate(masks) if other is not mask and other[mask].all()]
            assert region["parent"] == min(around, key=lambda n: masks[n].sum(), default=None)
    preview = editor.get(f"/api/images/{cat.pk}/preview", {"size": "large"})
    assert PIL.Image.open(io.BytesIO(preview.getvalue())).size == (cat.width, cat.height)


def test_an_upload_is_searchable_when_it_says_so(editor, photos):
    cat = photos / "chelsea.png"
    files = [sent(cat), SimpleUploadedFile("notes.jpg", b"words"), sent(cat)]
    added, refused, known = editor.post("/api/images", {"photos": files}).json()["receipts"]
    assert [receipt["state"] for receipt in (added, refused, known)] == ["added", "refused", "known"]
    assert (refused["upload"], known["upload"]) == (None, added["upload"])

    def state():
        told = editor.get(f"/api/uploads/{added['upload']}").json()
        return told["state"], told["images"]

    assert state() == ("queued", [])
    index_batch()
    image = Image.objects.get().pk
    assert state() == ("queued", [image])
    catch_up()
    assert state() == ("searchable", [image])
    assert post(editor, "search", {"references": [{"image": image}]}).json()["results"][0]["image"] == image
    editor.delete(f"/api/images/{image}")
    assert state() == ("removed", [])
    File.objects.update(status=File.Status.FAILED, cause="It is cut short.")
    assert state() == ("failed", [])
    assert editor.post("/api/images", {"photos": sent(cat), "photo": sent(cat)}).status_code == 422


def test_the_manuals_examples_run(live_server, account, collection, photos, tmp_path):
    find_program("curl"), find_program("jq")
    script = (ROOT / "docs/api.md").read_text().split("```sh\n")[1].split("```")[0]
    PIL.Image.open(photos / "chelsea.png").save(tmp_path / "cat.jpg")
    variables = {
        "RBIR": live_server.url,
        "TOKEN": printed("make_token", account("editor"), "manual"),
        "no_proxy": "*",
    }
    finished = threading.Event()

    def work():
        while not finished.wait(0.1):
            index_now()
        connection.close()

    worker = threading.Thread(target=work)
    worker.start()
    try:
        command = ["bash", "-euo", "pipefail", "-c", script]
        subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True, timeout=120)
    finally:
        finished.set()
        worker.join()

    saved = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    assert [image["path"] for image in saved["pets"]["images"]] == ["cat.jpg"]
    for answer in (saved["hits"], saved["photo"], *saved["batch"]["answers"]):
        assert {result["path"] for result in answer["results"][:2]} == {"cat.jpg", "chelsea.png"}
    assert saved["regions"]["regions"][-1]["box"] == [0, 0, 1, 1]
    assert PIL.Image.open(tmp_path / "preview.jpg").format == "JPEG"
    assert Image.objects.visible().count() == len(collection) + 1
