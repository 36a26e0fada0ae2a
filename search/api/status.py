"""How indexing stands."""

from django.http import HttpRequest
from pydantic import BaseModel, Field, RootModel

from catalog import jobs
from catalog.access import Role
from catalog.spaces import indexed_presets
from catalog.status import Overview, overview
from search.api.routing import route


class Status(BaseModel):
    images: int
    waiting: int = Field(description="Files that are not indexed yet.")
    failed: int
    no_worker: bool = Field(description="Whether files wait, and nothing works on them.")
    presets: list[str] = Field(description="Those that can be searched, the default first.")


@route("GET", "/status", Role.VIEWER)
def get_status(request: HttpRequest) -> Status:
    """The size of the collection and of the queue."""
    now = jobs.progress()
    return Status(
        images=now.images,
        waiting=now.waiting,
        failed=now.failed,
        no_worker=now.no_worker,
        presets=indexed_presets(),
    )


class Details(RootModel[Overview]):
    pass


@route("GET", "/status/details", Role.ADMIN)
def get_status_details(request: HttpRequest) -> Details:
    """What the status page shows: counts for each preset, rate, time left, workers and disk use."""
    return Details(overview())
