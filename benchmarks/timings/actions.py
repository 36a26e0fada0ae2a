"""What is timed. Each action is done several times, and leaves the collection as it found it."""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.timings import queries
from benchmarks.timings.archives import LARGE_NAME, LARGE_PHOTOS
from benchmarks.timings.person import Json, Person
from segmentation.presets import PRESETS

PAGE, API, COMMAND, BATCH = "page", "API", "command", "`--batch -`"


class Action(NamedTuple):
    name: str
    interface: str
    do: Callable[[], object]
    interactive: bool = True  # Otherwise it is a job that a person expects to take a while.


def _expect(found: object, what: str) -> None:
    if not found:
        raise SystemExit(f"No {what} came, so the time would mean nothing.")


def _page(person: Person, query: Json, hits: bool = True, **more: int) -> str:
    text = person.get("/search/", q=json.dumps(query), **more).text
    _expect(not hits or "/search/compare/" in text, "hit")
    return text


def _answered(answer: Json, hits: bool = True) -> None:
    _expect(answer.get("results") if hits else "results" in answer, f"hit, but {answer},")


def searches(person: Person, makers: dict[str, queries.Maker]) -> Iterator[Action]:
    """Through each interface in turn, so that a new process meets the first of them."""

    def on_page(make: queries.Maker, hits: bool) -> None:
        _page(person, make(person), hits)

    def by_api(make: queries.Maker, hits: bool) -> None:
        _answered(person.post("/api/search", json=make(person)).json(), hits)

    def in_batch(make: queries.Maker, hits: bool) -> None:
        _answered(person.ask(batch, make(person)), hits)

    for interface, do in {PAGE: on_page, API: by_api, BATCH: in_batch}.items():
        if interface == BATCH:
            batch = person.start("search", "--batch", "-")
        for name, make in makers.items():
            yield Action(name, interface, partial(do, make, name not in queries.UNMET))


def of_presets(person: Person, presets: list[str]) -> Iterator[Action]:
    makers: dict[str, queries.Maker] = {}
    for name in presets:
        part = queries.mask if PRESETS[name].jigsaw else queries.box
        makers[f"`{name}`, a {part.__name__}"] = partial(part, preset=name)
        makers[f"`{name}`, the whole photo"] = partial(queries.whole, preset=name)
    yield from searches(person, makers)
    for name in {presets[0]: None, presets[-1]: None}:
        yield Action(f"`{name}`, a box in a file", COMMAND, partial(_search_file, person, "--preset", name))


def _search_file(person: Person, *more: str) -> None:
    box = ",".join(map(str, person.box()))
    _answered(json.loads(person.run("search", person.file(), "--box", box, "--json", *more)))


def around_results(person: Person, photos: Path) -> Iterator[Action]:
    def late_page() -> None:
        _page(person, queries.click(person), page=min(len(person.ids), 10_000) // 24 - 1)

    def dropped() -> None:
        token = person.post("/dropped/", files={"photo": person.photo(_large(photos))}).url.path.split("/")[2]
        _page(person, {"references": [{"visitor": token, "parts": [{"box": person.box()}]}]})

    def outside_by_api() -> None:
        query = json.dumps({"references": [{"parts": [{"box": person.box()}]}]})
        sent = {"files": {"photo": person.photo()}, "data": {"query": query}}
        _answered(person.post("/api/search/photo", **sent).json())

    def saved() -> None:
        person.post(
            "/saved/new/", data={"q": json.dumps(queries.click(person)), "name": "A", "next": "/saved/"}
        )
        link = re.findall(r'href="(/saved/\d+/)"', person.get("/saved/").text)[0]
        _expect("/search/compare/" in person.get(link).text, "hit")
        person.post(f"{link}change/", data={"delete": "1"})

    def export(kind: str, **rest: object) -> None:
        query = json.dumps(queries.click(person, **rest))
        _expect(len(person.get("/export/", q=query, format=kind).content) > 1_000, "export")

    def many() -> None:
        _answered(person.post("/api/search", json=queries.click(person, k=10_000)).json())

    def compare() -> None:
        person.get(f"/search/compare/{person.image()}/", q=json.dumps(queries.box(person)))

    yield Action("The last page of hits", PAGE, late_page)
    yield Action("k = 10,000", API, many)
    yield Action("Drop a 12-megapixel photo, then a box in it", PAGE, dropped)
    yield Action("A box in an outside photo", API, outside_by_api)
    yield Action("Compare a hit", PAGE, compare)
    yield Action("Save a search, list, open and delete it", PAGE, saved)
    for kind in ("csv", "coco"):
        yield Action(f"Export 100 hits, `{kind}`", PAGE, partial(export, kind, k=100))
        yield Action(f"Export 10,000 hits, `{kind}`", PAGE, partial(export, kind, k=10_000))
    for name, word in {"small": "web", "12-megapixel": LARGE_NAME}.items():
        crops = partial(export, "crops", k=LARGE_PHOTOS, filters={"keywords": word})
        yield Action(f"Export crops of {LARGE_PHOTOS} {name} photos", PAGE, crops, word != LARGE_NAME)


def _large(photos: Path) -> Path:
    return next(photos.glob(f"{LARGE_NAME}*"))


_LOOKS = {
    "Browse": (PAGE, "/"),
    "Browse by a word that all have": (PAGE, "/?keywords=jpg"),
    "List folders": (PAGE, "/folders/"),
    "The pointing page": (PAGE, "/images/{image}/"),
    "List images": (API, "/api/images?keywords=jpg"),
    "An image's regions": (API, "/api/images/{image}/regions"),
    "A preview": (API, "/api/images/{image}/preview"),
    "List tags": (API, "/api/tags"),
    "The OpenAPI description": (API, "/api/openapi.json"),
    "Status": (PAGE, "/status/"),
    "Status details": (API, "/api/status/details"),
    "Libraries": (PAGE, "/libraries/"),
    "Failures": (PAGE, "/failures/"),
    "Removed photos": (PAGE, "/removed/"),
    "Django admin": (PAGE, "/admin/"),
    "Django admin, a search for images": (PAGE, "/admin/catalog/image/?q=jpg"),
    "Django admin, files": (PAGE, "/admin/catalog/file/"),
    "Django admin, libraries": (PAGE, "/admin/catalog/library/"),
    "Django admin, an image": (PAGE, "/admin/catalog/image/{image}/change/"),
}


def looking(person: Person) -> Iterator[Action]:
    def look(path: str) -> None:
        person.get(path.format(image=person.image()))

    for name, (interface, path) in _LOOKS.items():
        yield Action(name, interface, partial(look, path))


def commands(person: Person, photos: Path) -> Iterator[Action]:
    def clicked() -> None:
        _answered(json.loads(person.run("search", person.image(), "--regions", "1,2", "--json")))

    def segment() -> None:
        person.run("segment", person.file(), "--out", person.rbir.data_dir.with_name("segmented"))

    yield Action("`--help`", COMMAND, partial(person.run, "--help"))
    yield Action("`search --help`", COMMAND, partial(person.run, "search", "--help"))
    yield Action("`search ID --regions`", COMMAND, clicked)
    yield Action("`search FILE --box`", COMMAND, partial(_search_file, person))
    yield Action("`segment FILE`", COMMAND, segment)
    yield Action(
        "`import_images`, 100 unchanged photos", COMMAND, partial(person.run, "import_images", photos)
    )


def curating(person: Person, photos: Path) -> Iterator[Action]:
    def tag_on_page() -> None:
        form = {"images": ",".join(map(str, person.images(100))), "tag": "timed", "next": "/saved/"}
        person.post("/tag/", data=form)
        person.post("/tag/", data=form | {"remove": "1"})

    def tag_by_api() -> None:
        change = {"images": person.images(100), "tag": "timed"}
        for verb in ("add", "remove"):
            person.post(f"/api/tags/{verb}", json=change)

    def keywords() -> None:
        images = person.images(1_000)
        sheet = "Id,Keywords\n" + "".join(f"{image},timed\n" for image in images)
        person.post("/keywords/", files={"sheet": ("sheet.csv", sheet.encode())})
        with person.unhurried():
            person.post("/api/tags/remove", json={"images": images, "tag": "timed"})

    def remove_on_page() -> None:
        form = {"images": ",".join(map(str, person.images(24))), "next": "/saved/"}
        person.post("/remove/", data=form)
        person.post("/removed/restore/", data=form)

    def remove_by_api() -> None:
        person.request("DELETE", path := f"/api/images/{person.image()}")
        person.post(f"{path}/restore")

    def upload_on_page() -> None:
        person.post("/upload/", files={"photos": person.photo(_large(photos))})
        with person.unhurried():
            _until_indexed(person)
            person.request("DELETE", f"/api/images/{person.get('/api/images').json()['images'][0]['image']}")

    def upload_by_api() -> None:
        [receipt] = person.post("/api/images", files={"photos": person.photo()}).json()["receipts"]
        with person.waiting(), person.unhurried():
            while (upload := person.get(f"/api/uploads/{receipt['upload']}").json())["state"] == "queued":
                time.sleep(0.02)
        with person.unhurried():
            person.request("DELETE", f"/api/images/{upload['images'][0]}")

    def while_indexing() -> None:
        with person.unhurried():
            if not person.get("/progress/").json()["waiting"]:
                person.post("/libraries/1/reindex/")
                time.sleep(2)  # The workers load the model.
        _page(person, queries.box(person))

    yield Action("Tag 100 photos, and untag them", PAGE, tag_on_page)
    yield Action("Tag 100 photos, and untag them", API, tag_by_api)
    yield Action("Import keywords for 1,000 photos", PAGE, keywords)
    yield Action("Upload a 12-megapixel photo", PAGE, upload_on_page)
    yield Action("Upload a photo, and wait until it is searchable", API, upload_by_api, interactive=False)
    yield Action("Remove 24 photos, and restore them", PAGE, remove_on_page)
    yield Action("Remove a photo, and restore it", API, remove_by_api)
    yield Action("A box, while photos are indexed", PAGE, while_indexing)
    with person.unhurried():
        _until_indexed(person)


def _until_indexed(person: Person) -> None:
    while person.get("/progress/").json()["waiting"]:
        time.sleep(0.2)
