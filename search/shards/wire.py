"""Plans and their results as JSON. Arrays go as their bytes, so that no digit is lost."""

import base64
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search import engine
from search.index import DynRegFile
from search.index.entry import as_oids


@dataclass(frozen=True)
class Ids:
    """A set of image ids as the steps between them, of which most take one byte."""

    first: int
    steps: NDArray[np.unsignedinteger]

    @classmethod
    def of(cls, oids: Collection[int]) -> "Ids":
        rising = np.sort(as_oids(oids), kind="stable")
        steps = np.diff(rising, prepend=rising[:1])
        return cls(
            int(rising[0]) if len(rising) else 0, steps.astype(np.min_scalar_type(steps.max(initial=0)))
        )

    def array(self) -> NDArray[np.int64]:
        return self.first + self.steps.astype(np.int64).cumsum()


_PLAN_TYPES = (engine.Plan, engine.Reference, engine.Term, engine.Limits, engine.Relation, engine.Hints)
_TYPES = {kind.__name__: kind for kind in (*_PLAN_TYPES, engine.Stats, engine.Rows, engine.RowStats)}


def dumps(value: Any) -> str:
    """An index goes as the key of its statistics. Tuples become lists, and `Ids` an array."""
    return json.dumps(value, default=_encoded)


def _encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"$": "array", "dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, DynRegFile):
        return {"$": "index", "key": value.folder.stem}
    return {"$": type(value).__name__, **vars(value)}


def loads(text: str | bytes, index_of: Callable[[str], DynRegFile] | None = None) -> Any:
    return json.loads(text, object_hook=partial(_decoded, index_of))


def _decoded(index_of: Callable[[str], DynRegFile] | None, fields: dict[str, Any]) -> Any:
    match fields.pop("$", None):
        case None:
            return fields
        case "array":
            data = bytearray(base64.b64decode(fields["data"]))  # Kernels are compiled for writable arrays.
            return np.frombuffer(data, fields["dtype"]).reshape(fields["shape"])
        case "index" if index_of:
            return index_of(fields["key"])
        case "Ids":
            return Ids(**fields).array()
        case name:
            return _TYPES[name](**fields)
