import shutil

import PIL.Image
import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client

from catalog import extraction, samples
from catalog.models import Image
from segmentation.scene import Scene
from tests.indexing import import_now
from tests.programs import shared_postgresql

PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png"]
_scenes = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "database: touches the MetaDB, so CI runs it on PostgreSQL too")


def pytest_itemcollected(item):
    if {"db", "transactional_db", "live_server"} & {*item.fixturenames} or item.get_closest_marker(
        "django_db"
    ):
        item.add_marker("database")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Each of xdist's processes has its own data folder or its own server."""
    if connection.vendor == "postgresql":
        server = shared_postgresql()
        connection.settings_dict.update(
            HOST="127.0.0.1", PORT=server.port, USER="rbir", PASSWORD=server.password
        )


@pytest.fixture(scope="session")
def django_db_keepdb():
    """It goes with its folder. PostgreSQL would refuse to drop it while any thread is connected."""
    return True


@pytest.fixture
def data_dir(settings, tmp_path, transactional_db):
    """An empty installation."""
    settings.DATA_DIR = tmp_path / "data"
    settings.MEDIA_ROOT = settings.DATA_DIR / "media"
    settings.DATA_DIR.mkdir()
    return settings.DATA_DIR


@pytest.fixture
def photos(tmp_path):
    """Six photos. The cat of chelsea.png is also at the bottom right of trip/cat_pasted.jpg."""
    folder = tmp_path / "photos"
    (folder / "trip").mkdir(parents=True)
    for name in PHOTOS:
        shutil.copy(samples.FOLDER / name, folder)
    with PIL.Image.open(samples.FOLDER / "brick.png") as wall, PIL.Image.open(folder / "chelsea.png") as cat:
        scene = wall.convert("RGB")
        scene.paste(cat.crop((60, 0, 420, 300)).resize((256, 224)), (256, 288))
        scene.save(folder / "trip" / "cat_pasted.jpg", quality=92)
    return folder


def _remembered_scene(pixels, *rest):
    """A scene keeps its tokens, so the model sees each of these photos once rather than once a test."""
    return _scenes.setdefault(pixels.tobytes(), Scene(pixels, *rest))


@pytest.fixture
def collection(data_dir, photos):
    """The photos, searchable: {name: Image}."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extraction, "Scene", _remembered_scene)
        import_now(photos)
    return {image.file.name: image for image in Image.objects.select_related("file")}


@pytest.fixture
def owner_client(data_dir, client, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("owner"))
    return client


@pytest.fixture
def account(data_dir, django_user_model):
    """account("editor") is a user of that name in that group. With None it is in no group."""

    def account(role, name=None):
        user, _ = django_user_model.objects.get_or_create(username=name or role or "roleless")
        user.groups.set([Group.objects.get(name=role)] if role else [])
        return user

    return account


@pytest.fixture
def client_as(account):
    """client_as("editor") is a new client, signed in as account("editor"), which is its `user`."""

    def client_as(role, name=None):
        client = Client()
        client.user = account(role, name)
        client.force_login(client.user)
        return client

    return client_as
