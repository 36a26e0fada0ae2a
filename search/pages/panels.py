"""The results page's two folded forms. Each shows some of a Query's keys, and gives the changed Query."""

from typing import Any, NamedTuple, get_args

from django import forms
from django.http import QueryDict
from django.utils.formats import date_format
from pydantic import ValidationError

from catalog.models import Space
from catalog.spaces import BLOCKS, is_known
from search import address, saving
from search.pages.shown import preset_of
from search.planning import segmenter_of
from search.query import Combiner, FeatureUse, Filters, Hints, Matcher, Query, QueryError, explain
from segmentation.features import FEATURES
from segmentation.presets import Metric

_HINT_NAMES = {name: field.alias or name for name, field in Hints.model_fields.items()}


def changed(query: Query, **changes: Any) -> Query:
    try:
        return Query.model_validate(query.model_dump(by_alias=True) | changes)
    except ValidationError as error:
        raise QueryError(explain(error)) from error


def _select(label: str, values: tuple[str, ...]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[(value, value.replace("_", " ")) for value in values])


def _choices(key: str) -> tuple[str, ...]:
    return get_args(Query.model_fields[key].annotation)


class Panel(forms.Form):
    """Fields only turn text into values. The Query judges them."""

    use_required_attribute = False

    def __init__(self, query: Query, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        self.query = query

    def applied(self) -> Query:
        if not self.is_valid():
            name, causes = next(iter(self.errors.items()))
            raise QueryError(f"{self[name].label}: {causes[0]}")
        return self._applied(self.cleaned_data)

    def _applied(self, values: dict[str, Any]) -> Query:
        raise NotImplementedError


class Narrowing(Panel):
    keywords = forms.CharField(required=False, widget=forms.SearchInput)
    tag = forms.CharField(required=False, widget=forms.TextInput({"list": "tag-names"}))
    folder = forms.CharField(required=False)
    taken_from = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    taken_to = forms.DateField(label="Taken until", required=False, widget=forms.DateInput({"type": "date"}))
    min_side = forms.IntegerField(label="At least", required=False, min_value=0)
    max_side = forms.IntegerField(label="At most", required=False, min_value=0)
    min_score = forms.FloatField(label="Minimum score", required=False, min_value=0, max_value=1)
    collapse = forms.BooleanField(label="Collapse near-duplicates", required=False)

    def __init__(self, query: Query, data: QueryDict | None = None) -> None:
        super().__init__(query, data)
        self.initial = dict(query.filters) | {
            "min_score": query.min_score or None,
            "collapse": query.collapse,
        }

    def _applied(self, values: dict[str, Any]) -> Query:
        filters = {name: values[name] for name in Filters.model_fields if name in values}
        filters["tags"] = list(dict.fromkeys(filter(None, [*self.query.filters.tags, values["tag"]])))
        return changed(
            self.query, filters=filters, min_score=values["min_score"] or 0, collapse=values["collapse"]
        )


class Chip(NamedTuple):
    """One thing that narrows the search, and the search without it."""

    label: str
    url: str


def chips(query: Query) -> list[Chip]:
    filters = query.filters

    def without(**changes: Any) -> dict[str, Filters]:
        return {"filters": filters.model_copy(update=changes)}

    active: list[tuple[str, dict[str, Any]]] = []
    for name, label in [
        ("keywords", filters.keywords and f"Keywords: {filters.keywords}"),
        ("folder", filters.folder and f"Folder: {filters.folder}"),
        ("taken_from", filters.taken_from and f"From {date_format(filters.taken_from, 'j M Y')}"),
        ("taken_to", filters.taken_to and f"Until {date_format(filters.taken_to, 'j M Y')}"),
        ("min_side", filters.min_side is not None and f"At least {filters.min_side:,} px"),
        ("max_side", filters.max_side is not None and f"At most {filters.max_side:,} px"),
    ]:
        if label:
            active.append((label, without(**{name: Filters.model_fields[name].default})))
    active += [(f"Tag: {tag}", without(tags=[t for t in filters.tags if t != tag])) for tag in filters.tags]
    for key, told in [
        ("min_score", query.min_score and f"Score at least {query.min_score:g}"),
        ("collapse", query.collapse and "Near-duplicates collapsed"),
        ("only", query.only is not None and "Only chosen photos"),
        ("exclude", query.exclude and "Some photos left out"),
        ("range", query.range and "Part of the collection"),
    ]:
        if told:
            active.append((str(told), {key: Query.model_fields[key].default}))
    return [Chip(label, address.results_url(query.model_copy(update=update))) for label, update in active]


def _reset(query: Query, keys: tuple[str, ...]) -> Query:
    return query.model_copy(update={key: Query.model_fields[key].default for key in keys})


def unfiltered(query: Query) -> Query:
    return _reset(query, ("filters", "min_score", "collapse", "only", "exclude", "range"))


def with_default_settings(query: Query) -> Query:
    keys = ("features", "combine_features", "matcher", "grouping", "combine", "method", "hints")
    return _keeping_parts(query, _reset(query, (*keys, "second_pass", "candidates", "radius")))


def _keeping_parts(old: Query, new: Query) -> Query:
    """Region numbers would name other pixels under another segmenter, so they turn into masks."""
    if segmenter_of(old) == segmenter_of(new):
        return new
    return new.model_copy(update={"references": saving.as_geometry(old).references})


class JigsawSettings(Panel):
    candidates = forms.IntegerField(min_value=1)
    radius = forms.FloatField(min_value=0)
    combine = _select("Join photos by", get_args(Combiner))

    def __init__(self, query: Query, data: QueryDict | None = None) -> None:
        super().__init__(query, data)
        self.initial = dict(query) | {"combine": query.combine or preset_of(query).combine}

    def settings(self) -> list[forms.BoundField]:
        return list(self)

    def _applied(self, values: dict[str, Any]) -> Query:
        if values["combine"] == preset_of(self.query).combine:
            values["combine"] = None
        return changed(self.query, **values)


class RegionSettings(Panel):
    combine_features = _select("Join features by", get_args(Combiner))
    matcher = _select("Matcher", get_args(Matcher))
    grouping = _select("Match together", ("reference", "pseudo_image", "part"))
    combine = _select("Join those by", get_args(Combiner))
    method = _select("Method", _choices("method"))
    second_pass = forms.BooleanField(label="Second pass over the best hits", required=False)
    _OF_THE_PRESET = ("matcher", "grouping", "combine")

    def __init__(self, query: Query, data: QueryDict | None = None) -> None:
        super().__init__(query, data)
        self.preset = preset_of(query)
        self.initial = dict(query) | dict(query.hints)
        self.initial |= {key: getattr(query, key) or getattr(self.preset, key) for key in self._OF_THE_PRESET}
        for name, label in _HINT_NAMES.items():
            self.fields[name] = forms.BooleanField(label=label, required=False)

        spaces = filter(is_known, Space.objects.exclude(segmenter=BLOCKS).order_by("segmenter", "feature"))
        offered = [FeatureUse(name=space.feature, segmenter=space.segmenter) for space in spaces]
        in_use = self._by_key(query.features or self._presets_own())
        self.uses = in_use | {key: use for key, use in self._by_key(offered).items() if key not in in_use}
        for key, use in self.uses.items():
            self._add_feature(key, use, key in in_use)

    def _presets_own(self) -> list[FeatureUse]:
        return [FeatureUse(name=u.feature, weight=u.weight, metric=u.metric) for u in self.preset.features]

    def _by_key(self, uses: list[FeatureUse]) -> dict[str, FeatureUse]:
        return {f"{use.segmenter or self.preset.segmenter}:{use.name}": use for use in uses}

    def _add_feature(self, key: str, use: FeatureUse, is_used: bool) -> None:
        segmenter = use.segmenter or self.preset.segmenter
        label = use.name.replace("_", " ") + ("" if segmenter == self.preset.segmenter else f" ({segmenter})")
        has_form = FEATURES[use.name].quadratic_form is not None
        metrics = [(metric, metric) for metric in get_args(Metric) if has_form or metric != "quadratic"]
        self.fields[key] = forms.BooleanField(label=label, required=False, initial=is_used)
        self.fields[f"{key}:weight"] = forms.FloatField(
            label=f"Weight of {label}", min_value=0, initial=f"{use.weight:g}"
        )
        self.fields[f"{key}:metric"] = forms.ChoiceField(
            label=f"Metric of {label}",
            choices=[("", "default"), *metrics],
            required=False,
            initial=use.metric,
        )

    def features(self) -> list[list[forms.BoundField]]:
        return [[self[key], self[f"{key}:weight"], self[f"{key}:metric"]] for key in self.uses]

    def settings(self) -> list[forms.BoundField]:
        return [self[name] for name in self.base_fields if name != "second_pass"]

    def hints(self) -> list[forms.BoundField]:
        return [self[name] for name in _HINT_NAMES]

    def _applied(self, values: dict[str, Any]) -> Query:
        features = [
            use.model_dump() | {"weight": values[f"{key}:weight"], "metric": values[f"{key}:metric"] or None}
            for key, use in self.uses.items()
            if values[key]
        ]
        if not features:
            raise QueryError("Choose at least one feature.")
        changes = {name: values[name] for name in self.base_fields}
        # What the preset says anyway stays out of the address.
        changes |= {key: None for key in self._OF_THE_PRESET if values[key] == getattr(self.preset, key)}
        changes["features"] = None if features == [u.model_dump() for u in self._presets_own()] else features
        changes["hints"] = {alias: values[name] for name, alias in _HINT_NAMES.items()}
        return _keeping_parts(self.query, changed(self.query, **changes))


def advanced(query: Query, data: QueryDict | None = None) -> Panel:
    return (JigsawSettings if preset_of(query).jigsaw else RegionSettings)(query, data)
