"""Photos with labels, the queries to ask of them, and how a ranking is scored."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from catalog.paths import readable
from catalog.scans.walk import Walk
from search.evaluation.installation import EvaluationError
from search.query import Box, explain

Label = int | str


class LabelledQuery(BaseModel):
    image: str
    label: Label
    box: Box = [0, 0, 1, 1]


@dataclass(frozen=True)
class LabelledSet:
    name: str
    images: Path
    members: dict[Label, set[str]]  # The photos that carry each label, as answers name them.
    queries: list[LabelledQuery]
    copies: dict[str, str] = field(default_factory=dict)  # For each file, the first with the same bytes.

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read images/, labels.json and queries.jsonl or, without those, one subfolder per class."""
        folder = folder.resolve()
        if (folder / "labels.json").exists():
            images, (labels, queries) = folder / "images", _read_lists(folder)
        else:
            paths = [item.path for item in Walk(folder, ours=folder) if "/" in item.path]
            images, labels = folder, {readable(path): [readable(Path(path).parts[0])] for path in paths}
            queries = [
                LabelledQuery.model_construct(image=path, label=labels[readable(path)][0]) for path in paths
            ]
        members = defaultdict(set)
        for name, carried in labels.items():
            for label in carried:
                members[label].add(name)
        return cls(readable(folder.name), images, members, queries)._answerable()

    def as_indexed(self, contents: dict[str, str]) -> Self:
        """Without the files that gave no image, and with copies as one photo. `contents` has their hashes."""
        firsts: dict[str, str] = {}
        copies = {name: firsts.setdefault(content, name) for name, content in sorted(contents.items())}
        members = {
            label: {copies[name] for name in names & copies.keys()} for label, names in self.members.items()
        }
        queries = [query for query in self.queries if readable(query.image) in copies]
        return replace(self, members=members, queries=queries, copies=copies)._answerable()

    def _own(self, query: LabelledQuery) -> str:
        return self.copies.get(name := readable(query.image), name)

    def _answerable(self) -> Self:
        """A query with nothing to find has no average precision."""
        queries = [
            query for query in self.queries if self.members.get(query.label, set()) - {self._own(query)}
        ]
        if not queries:
            raise EvaluationError(
                f"{self.name} has no query with a photo to find. It needs one subfolder per class, "
                "or images/, labels.json and queries.jsonl."
            )
        return replace(self, queries=queries)

    @property
    def key(self) -> str:
        """Names the set's catalogue, so that two sets never share one."""
        return f"{self.name}-{zlib.crc32(bytes(self.images)):08x}"

    def score(self, query: LabelledQuery, ranking: Iterable[str], depths: Sequence[int]) -> list[float]:
        """Average precision, then precision at each depth.

        The query's own photo is dropped. A relevant photo that is never returned still counts.
        """
        own = self._own(query)
        relevant = self.members[query.label] - {own}
        # The pages of one file are one photo here.
        photos = dict.fromkeys(self.copies.get(name, name) for name in ranking)
        hits = np.array([name in relevant for name in photos if name != own], bool)
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        return [precisions[hits].sum() / len(relevant), *(hits[:depth].sum() / depth for depth in depths)]


def _read_lists(folder: Path) -> tuple[dict[str, list[Label]], list[LabelledQuery]]:
    where = "labels.json"
    try:
        labels = TypeAdapter(dict[str, list[Label]]).validate_python(
            json.loads((folder / where).read_bytes())
        )
        queries = []
        for number, line in enumerate((folder / "queries.jsonl").read_bytes().splitlines(), 1):
            where = f"queries.jsonl, line {number}"
            if line.strip():
                queries.append(LabelledQuery.model_validate(json.loads(line)))
    except ValidationError as error:
        raise EvaluationError(f"{where}: {explain(error)}") from error
    except ValueError as error:
        raise EvaluationError(f"{where} is not JSON: {error}") from error
    except OSError as error:
        raise EvaluationError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return labels, queries
