import re

import pytest
from django.conf import settings as django_settings

from catalog.models import Image
from catalog.templatetags.photos import SHAPES, shape_class


@pytest.mark.parametrize(
    ("width", "height", "shape"), [(640, 427, "3x2"), (480, 640, "3x4"), (1, 1, "1x1"), (20_000, 300, "5x2")]
)
def test_a_tile_takes_the_nearest_shape(width, height, shape):
    assert shape_class(Image(width=width, height=height)) == f"shape-{shape}"


def test_the_style_sheet_has_every_shape():
    css = (django_settings.STATICFILES_DIRS[0] / "css" / "photos.css").read_text()
    found = re.findall(r"\.shape-(\d+)x(\d+) \{ --ratio: calc\(\1 / \2\)", css)
    assert [(int(width), int(height)) for width, height in found] == SHAPES
