"""References and hits as pages show them: photos with outlines, and where their links lead."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from django.urls import reverse

from catalog import tags
from catalog.models import Image, RegionMap
from catalog.preset_names import get_preset
from catalog.spaces import newest_first
from catalog.templatetags.photos import preview_url
from search import address, outlines, visitors
from search.outlines import N_COLOURS, Outline
from search.pages.common import visible_photo
from search.planning import segmenter_of
from search.query import Part, Query, Reference
from search.references import Source, source_of
from search.results import Match, Result
from segmentation import regions
from segmentation.decode import WORKING_SIDE, fit
from segmentation.jigsaw.core_area import core_area
from segmentation.presets import Preset

SHOWN_DUPLICATES = 24


@dataclass
class Photo:
    key: str  # Sets the ids of its outlines apart from the others on a page.
    name: str
    url: str
    width: int  # Of the working copy, in whose pixels the outlines are.
    height: int
    outlines: list[Outline] = field(default_factory=list)
    core: str = ""  # The SVG path of Jigsaw's core area.

    @classmethod
    def of(cls, image: Image, key: str) -> "Photo":
        return cls(key, str(image), preview_url(image), *fit(image.width, image.height, WORKING_SIDE))

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width


@dataclass(frozen=True)
class Badge:
    """What stands for a part: its number from 0, in its colour."""

    number: int

    @property
    def colour(self) -> int:
        return self.number % N_COLOURS


@dataclass(frozen=True)
class ShownReference:
    reference: Reference
    image: Image | None  # None for a dropped photo.
    source: Source
    photo: Photo
    first: int  # The number of its first part.
    edit_url: str

    @property
    def parts(self) -> list[tuple[Badge, Part]]:
        return [(Badge(number), part) for number, part in enumerate(self.reference.parts, self.first)]

    @property
    def relations(self) -> list[tuple[Badge, str, Badge]]:
        return [
            (Badge(self.first + r.parts[0]), r.kind.replace("_", " "), Badge(self.first + r.parts[1]))
            for r in self.reference.relations
        ]


@dataclass(frozen=True)
class Hit:
    result: Result
    image: Image
    photo: Photo
    region_map: regions.RegionMap | None  # None if it was not matched by regions.
    again: Query  # What was matched, as the start of another search.
    tags: list[str]
    duplicates: list[Image]

    @property
    def edit_url(self) -> str:
        return address.edit_url(self.again)

    @property
    def search_url(self) -> str:
        return address.results_url(self.again)

    @property
    def unshown_duplicates(self) -> int:
        return len(self.result.duplicates[SHOWN_DUPLICATES:])


def preset_of(query: Query) -> Preset:
    assert query.preset, "an address always gives one"
    return get_preset(query.preset)


def shown_references(query: Query) -> list[ShownReference]:
    shown = []
    for index, (reference, first) in enumerate(zip(query.references, _first_numbers(query), strict=True)):
        key = f"reference{index}"
        image = None if reference.image is None else visible_photo(reference.image)
        photo = Photo.of(image, key) if image else _dropped_photo(reference.visitor or "", key)
        source = source_of(reference, segmenter_of(query))
        photo.outlines = [
            outlines.of_part(number, part, source.joint_weights([part]))
            for number, part in enumerate(reference.parts, first)
        ]
        if reference.parts and preset_of(query).jigsaw:
            photo.core = outlines.box_path(core_area(source.joint_weights(reference.parts)), photo.shape)
        shown.append(ShownReference(reference, image, source, photo, first, address.edit_url(query, index)))
    return shown


def _first_numbers(query: Query) -> list[int]:
    """Parts are numbered through all references, as in the tray. Whole photos come after them."""
    counts = [len(reference.parts) for reference in query.references]
    wholes = itertools.count(sum(counts))
    return [sum(counts[:index]) if count else next(wholes) for index, count in enumerate(counts)]


def _dropped_photo(token: str, key: str) -> Photo:
    size = fit(*visitors.size(token), WORKING_SIDE)
    return Photo(key, "Dropped photo", reverse("visitor_preview", args=[token]), *size)


def shown_hits(results: list[Result], query: Query, references: list[ShownReference]) -> list[Hit]:
    ids = [result.image for result in results]
    duplicates = {result.image: result.duplicates[:SHOWN_DUPLICATES] for result in results}
    images = Image.objects.visible().select_related("file").in_bulk(set(ids).union(*duplicates.values()))
    segmenter, tagged = segmenter_of(query), tags.of(ids)
    maps = defaultdict(list)
    if not preset_of(query).jigsaw:
        for row in newest_first(RegionMap.objects.filter(image__in=ids, segmenter=segmenter)):
            maps[row.image_id].append(row)
    hits = []
    for result in results:
        if image := images.get(result.image):  # A photo may go between the search and this query.
            # The index may still hold the regions of an outdated map, which no query can name.
            versions = {match.map_version for match in result.matches}
            matched = [row for row in maps[image.pk] if row.version in versions or not versions][:1]
            by_regions = segmenter == preset_of(query).segmenter and matched == maps[image.pk][:1]
            photo, region_map = Photo.of(image, f"hit{image.pk}"), matched[0].unpack() if matched else None
            for match in result.matches:
                photo.outlines += _outlines(match, references[match.reference], photo, region_map)
            others = [images[pk] for pk in duplicates[image.pk] if pk in images]
            again = _again(result, query, by_regions)
            hits.append(Hit(result, image, photo, region_map, again, tagged.get(image.pk, []), others))
    return hits


def _outlines(
    match: Match, reference: ShownReference, hit: Photo, region_map: regions.RegionMap | None
) -> list[Outline]:
    number = reference.first + match.part
    if match.transform:
        transform = outlines.transformed(match.transform, reference.photo.shape, hit.shape)
        return [Outline(number, copy_of=f"{reference.photo.key}-{match.part}", transform=transform)]
    if match.frame is None:
        return [outlines.traced(number, region_map.mask([match.region]))] if region_map else []
    if not reference.photo.outlines:
        return [Outline(reference.first, path=outlines.box_path(match.frame, hit.shape))]
    transform = outlines.landing(match.frame, reference.photo.shape, hit.shape)
    return [
        Outline(outline.number, copy_of=f"{reference.photo.key}-{position}", transform=transform)
        for position, outline in enumerate(reference.photo.outlines)
    ]


def _again(result: Result, query: Query, by_regions: bool) -> Query:
    parts: dict[object, Part] = {}  # Several parts may have matched one region.
    for match in result.matches:
        if by_regions and not (match.frame or match.transform):
            parts[match.region] = Part(regions=[match.region])
        else:
            # Rounded outwards, so that the smallest box keeps an area.
            low, high = np.multiply(match.box, 1e4).reshape(2, 2)
            box = (np.r_[np.floor(low), np.ceil(high)] / 1e4).tolist()
            parts[tuple(box)] = Part(box=box)
    return Query(references=[Reference(image=result.image, parts=list(parts.values()))], preset=query.preset)
