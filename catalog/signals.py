"""News for those who store ids or tag names of their own. `catalog` cannot call them: imports run one way."""

from django.dispatch import Signal

images_superseded = Signal()  # heirs: {old id: new id}, after a file was edited in place.
tag_renamed = Signal()  # key: the tag's former key. name: its new name.
