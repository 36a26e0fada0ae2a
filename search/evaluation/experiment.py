"""The TOML file that says what to try."""

import itertools
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from catalog.paths import readable
from search.evaluation.installation import EvaluationError
from search.query import Query, Strict, explain

Settings = dict[str, Any]  # One value for each key of a sweep.


class Pointing(Strict):
    """How a labelled query becomes parts: its box, no parts, or the N regions with most pixels in its box."""

    select: Literal["box", "all"] | Annotated[int, Field(strict=True, gt=0)] = "box"


def query_fields(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key not in Pointing.model_fields}


class Experiment(Strict):
    precision_at: list[PositiveInt] = [10, 50]
    queries: PositiveInt | None = None  # At most this many, spread evenly over the set.
    # Each sweep tries every combination of its values. Its keys are the Query's, and `select`.
    sweep: Annotated[list[dict[str, Any]], Field(min_length=1)]

    @model_validator(mode="after")
    def _gives_valid_queries(self) -> Self:
        if not self.runs():
            raise ValueError("the sweeps give nothing to try")
        for settings in self.runs():
            if "preset" not in settings or settings.keys() & {"references", "k"}:
                raise ValueError("a sweep needs a preset, and cannot set references or k")
            try:
                Pointing(select=settings.get("select", "box"))
                Query.model_validate({"references": [{"image": 0}]} | query_fields(settings))
            except ValidationError as error:
                raise ValueError(f"sweep: {explain(error)}") from error
        return self

    def runs(self) -> list[Settings]:
        runs = []
        for sweep in self.sweep:
            choices = [value if isinstance(value, list) else [value] for value in sweep.values()]
            runs += [dict(zip(sweep, values, strict=True)) for values in itertools.product(*choices)]
        return runs

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            if isinstance(fields.get("sweep"), dict):  # [sweep] as well as [[sweep]].
                fields["sweep"] = [fields["sweep"]]
            return cls.model_validate(fields)
        except ValidationError as error:
            raise EvaluationError(f"{readable(path)}: {explain(error)}") from error
        except ValueError as error:
            raise EvaluationError(f"{readable(path)} is not TOML in UTF-8: {error}") from error
        except OSError as error:
            raise EvaluationError(f"Cannot read {readable(path)}: {error.strerror}.") from error
