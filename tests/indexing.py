"""Imports in the test's own process, through the functions that workers and commands call."""

from catalog.importing import folder_library, scan
from catalog.indexing import index_batch
from catalog.preset_names import get_preset
from search.catch_up import catch_up
from search.references import StoredSource


def index_now():
    while index_batch():
        pass
    catch_up()


def import_now(folder, presets=None):
    result = scan(folder_library(folder, presets))
    index_now()
    return result.counts()


def stored_region_map(image_id, preset, segmenter=None):
    return StoredSource(image_id, get_preset(preset).segmenter).regions_of(segmenter)
