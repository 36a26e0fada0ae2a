import shutil
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.utils import timezone

from catalog import disk_use, heartbeat, jobs, media, previews, removal, samples, uploads
from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.models import File, Image, Job, Worker
from catalog.storage import AdaptedStorage
from rbir_site import backups, environment
from search import visitors
from search.answers import answer
from search.query import Query, QueryError
from tests.indexing import import_now, index_now

PRESETS = ["thesis"]


class Refused(Exception):
    pass


class Bucket(Storage):
    """As unlike a folder as the API allows: no paths, no overwriting, and errors of its own."""

    objects: dict = {}
    failing: set = set()

    def _get(self, name, action):
        if action in self.failing or name not in self.objects:
            raise Refused("https://key:secret@bucket.internal")
        return self.objects[name]

    def _save(self, name, content):
        if "save" in self.failing:
            raise Refused
        self.objects[name] = content.read(), timezone.now()
        return name

    def _open(self, name, mode="rb"):
        return ContentFile(self._get(name, "open")[0])

    def exists(self, name):
        return name in self.objects

    def delete(self, name):
        self._get(name, "delete")
        del self.objects[name]

    def size(self, name):
        return len(self._get(name, "size")[0])

    def get_modified_time(self, name):
        return self._get(name, "time")[1]

    def listdir(self, path):
        prefix = f"{path.rstrip('/')}/".lstrip("/")
        steps = [name.removeprefix(prefix).partition("/") for name in self.objects if name.startswith(prefix)]
        return list({step for step, slash, _ in steps if slash}), [
            step for step, slash, _ in steps if not slash
        ]


@pytest.fixture
def bucket(data_dir, settings, monkeypatch):
    monkeypatch.setattr("catalog.storage.import_string", lambda _: Bucket)
    monkeypatch.setattr(Bucket, "objects", {})
    monkeypatch.setattr(Bucket, "failing", set())
    monkeypatch.setenv("TEST_STORAGE", "Bucket")
    settings.STORAGE, settings.PRESETS = "Bucket", PRESETS
    settings.STORAGES = settings.STORAGES | {"default": environment.storage("TEST_STORAGE", "NONE", "NONE")}
    return Bucket


@pytest.fixture
def share(data_dir, settings, tmp_path):
    settings.MEDIA_ROOT, settings.PRESETS = tmp_path / "share", PRESETS
    media.claim()
    return settings.MEDIA_ROOT


def sample(name="camera.png"):
    return SimpleUploadedFile(name, (samples.FOLDER / name).read_bytes())


def best(**reference):
    return answer(Query(references=[reference])).results[0].path


def test_a_whole_life_on_a_storage_without_paths(bucket, photos, owner_client, settings, tmp_path):
    assert import_now(photos)["indexed"] == 6
    uploads.accept(sample())
    index_now()
    image = Image.objects.get(file__name="camera.png")
    for size in previews.SIDES:
        with previews.open_preview(image, size) as file:
            assert file.read(2) == b"\xff\xd8"
    assert best(visitor=visitors.admit(sample())) == "camera.png"
    page = owner_client.post("/dropped/", {"photo": sample("rocket.jpg")}).url
    assert owner_client.get(f"{page}preview.jpg").getvalue()[:2] == b"\xff\xd8"
    assert owner_client.get(f"/dropped/{'0' * 32}/preview.jpg").status_code == 404
    assert owner_client.get("/status/").status_code == 200
    assert "Previews" not in disk_use.parts()

    names = set(bucket.objects)
    jobs.reindex(File.objects.all())
    index_now()
    assert set(bucket.objects) == names

    backups.back_up(tmp_path / "backup")
    kept = tmp_path / "backup" / "media"
    assert {str(path.relative_to(kept)) for path in kept.rglob("*") if path.is_file()} == {
        name for name in names if not name.startswith(("large/", "visitors/"))
    }
    assert (kept / image.file.stored_name).read_bytes() == sample().read()

    removal.remove([image.pk])
    removal.purge([image.pk])
    assert set(bucket.objects) == {name for name in names if image.content_hash not in name} != names
    bucket.objects.update(
        {name: (data, at - timedelta(days=2)) for name, (data, at) in bucket.objects.items()}
    )
    visitors.delete_expired()
    assert not default_storage.listdir("visitors")[1]
    assert not settings.MEDIA_ROOT.exists()


@pytest.mark.parametrize("action", ["open", "save"])
def test_an_outage_blames_no_file_and_shows_no_secret(bucket, action):
    uploads.accept(sample())
    bucket.failing.add(action)
    index_batch()
    job = Job.objects.get()
    assert (job.attempts, job.file.status) == (0, File.Status.QUEUED)
    assert "gave Refused" in job.pause
    assert "secret" not in job.pause
    bucket.failing.clear()
    jobs.set_paused(False)
    index_now()
    assert File.objects.get().status == File.Status.INDEXED


def test_saving_replaces_and_an_absent_file_is_not_found(bucket):
    assert [default_storage.save("a", ContentFile(data)) for data in (b"old", b"new")] == ["a", "a"]
    assert {name: data for name, (data, _) in bucket.objects.items()} == {"a": b"new"}
    for call in (default_storage.open, default_storage.size, default_storage.get_modified_time):
        with pytest.raises(FileNotFoundError):
            call("b")


def test_a_host_with_another_store_takes_nothing_and_says_why(
    share, photos, owner_client, settings, tmp_path
):
    uploads.accept(sample())
    index_now()
    image = Image.objects.get()
    scan(folder_library(photos, None))
    settings.MEDIA_ROOT = settings.DATA_DIR / "media"  # The setting is forgotten.

    assert index_batch() == 0
    assert not Job.objects.exclude(pause="", attempts=0).exists()  # Other hosts' workers are not held up.
    heartbeat.beat("elsewhere:1", Worker.Driver.CELERY, media.fault())
    assert "not this installation" in uploads.receive(sample("coins.png")).message
    with pytest.raises(QueryError, match="not this installation"):
        visitors.admit(sample())
    with pytest.raises(previews.PreviewUnavailable):
        previews.open_preview(image, "large")
    with pytest.raises(CommandError, match="RBIR_MEDIA_DIR"):
        backups.back_up(tmp_path / "backup")
    removal.remove([image.pk])
    with pytest.raises(media.WrongStore):
        removal.purge([image.pk])
    assert not settings.MEDIA_ROOT.exists()

    settings.MEDIA_ROOT = share
    assert "RBIR_MEDIA_DIR" in owner_client.get("/status/").text
    index_now()
    assert Image.objects.visible().count() == 6


def test_a_new_store_must_hold_the_uploads(data_dir, settings, tmp_path):
    uploads.accept(sample())
    former, settings.MEDIA_ROOT = settings.MEDIA_ROOT, tmp_path / "share"
    with pytest.raises(media.WrongStore, match="copy the former media folder"):
        media.claim()
    shutil.copytree(former, settings.MEDIA_ROOT)
    media.claim()
    assert len(list(settings.MEDIA_ROOT.glob("rbir-*"))) == 1


def test_a_media_folder_among_the_photos_is_not_imported_and_strangers_in_it_stay(
    data_dir, photos, settings, monkeypatch
):
    settings.MEDIA_ROOT = photos / "media"
    import_now(photos, PRESETS)
    assert import_now(photos)["found"] == 6
    (theirs := settings.MEDIA_ROOT / "visitors" / "aunt.jpg").parent.mkdir()
    theirs.touch()
    monkeypatch.setattr(visitors, "MAX_PHOTOS", 0)
    visitors.delete_expired()
    assert theirs.exists()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"OPTIONS": "{}"}, "of no use without"),
        ({"STORAGE": "a.B", "FOLDER": "/srv"}, "not both"),
        ({"STORAGE": "a.B", "OPTIONS": "key=secret"}, "JSON object"),
    ],
)
def test_bad_storage_settings_are_refused(monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"TEST_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        environment.storage("TEST_STORAGE", "TEST_OPTIONS", "TEST_FOLDER")
    assert "secret" not in str(refusal.value)


def test_a_backend_that_is_not_installed_is_named():
    with pytest.raises(ImproperlyConfigured, match=r"RBIR_STORAGE=absent\.Storage.*No module"):
        AdaptedStorage("absent.Storage", {})
