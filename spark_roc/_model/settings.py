"""What to compute: the arguments of a run, checked once and stored with its result."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from spark_roc._model.errors import SparkRocError
from spark_roc._model.limits import MOST_THINNED_POINTS, within_limit
from spark_roc._model.options import RunOptions, declared
from spark_roc._model.rules import Rule, parse_rule
from spark_roc._model.texts import described, listed


@dataclass(frozen=True, kw_only=True)
class Settings(RunOptions):
    # What users may give as one name or as several is a tuple here.
    score: tuple[str, ...]  # in a comparison, the baseline comes first
    lower_is_positive: tuple[str, ...]
    group_by: tuple[str, ...]
    at: tuple[str, ...]
    baseline: str | None = None

    @classmethod
    def parse(cls, **arguments: Any) -> "Settings":
        """Settings from arguments as users give them: a name for a list of one, NumPy scalars for numbers."""
        given = {name: value.item() if isinstance(value, np.generic) else value for name, value in arguments.items()}
        lower_for_all = given.pop("lower_is_positive") if isinstance(given.get("lower_is_positive"), bool) else False
        for name in ("score", "lower_is_positive", "group_by", "at"):
            given[name] = _texts(name, given.get(name, getattr(RunOptions, name)))
        if given.get("baseline") is not None:
            if not isinstance(given["baseline"], str):
                raise SparkRocError(f"baseline must be one column name, not {described(given['baseline'])}.")
            if not given["score"] or given["baseline"] in given["score"]:
                raise SparkRocError("score must name one or more challengers, other than the baseline.")
            within_limit("challengers", len(given["score"]))
            given["score"] = (given["baseline"], *given["score"])
        if lower_for_all:
            given["lower_is_positive"] = given["score"]
        if not given["group_by"] and given.get("overall") is True:
            given["overall"] = False
        settings = cls(**given)
        settings._check_each()
        settings._check_together()
        return settings

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        stored = json.loads(text)
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        frozen: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
        return cls(**frozen)

    def to_json(self, **more: object) -> str:
        return json.dumps(asdict(self) | more)

    @property
    def weighted(self) -> bool:
        return self.weight is not None or self.trials is not None

    @property
    def has_variance(self) -> bool:
        return self.weight is None or self.weight_kind is not None

    @property
    def is_sampling(self) -> bool:
        return self.weight_kind == "sampling"

    @property
    def signs(self) -> list[float]:
        """For each score: what turns it into one that is higher for positives, and back."""
        return [-1.0 if name in self.lower_is_positive else 1.0 for name in self.score]

    @property
    def thinned_points(self) -> int:
        return 0 if self.points == "all" else self.points

    @property
    def rules(self) -> list[Rule]:
        return [parse_rule(rule) for rule in self.at]

    @property
    def number_columns(self) -> list[str]:
        return [name for name in (*self.score, self.weight, self.trials) if name is not None]

    @property
    def group_columns(self) -> list[str]:
        return [name for name in (*self.group_by, self.within) if name is not None]

    def _check_each(self) -> None:
        self._expect("label", isinstance(self.label, str), "a column name")
        self._expect("score", bool(self.score), "one or more column names")
        within_limit("score columns", len(self.score))
        within_limit("rules", len(self.at))
        within_limit("group columns", len(self.group_by), "Join them into one struct column.")
        for name in ("weight", "trials", "within"):
            self._expect(name, isinstance(getattr(self, name), str | None), "one column name")
        for name, option in declared(RunOptions).items():
            if option.kind == "text" and "|" in option.value:
                choices = (*option.value.split("|"), *([None] if getattr(RunOptions, name) is None else []))
                self._expect(name, getattr(self, name) in choices, f"one of {listed(choices)}")
        self._expect("overall", isinstance(self.overall, bool), "true or false")
        self._expect("positive", isinstance(self.positive, str | int | float | None), "text, a number or a boolean")
        self._expect("score_index", self.score_index is None or _is_count(self.score_index), "0 or more")
        self._expect(
            "points",
            self.points == "all" or (_is_count(self.points) and 1 != int(self.points) <= MOST_THINNED_POINTS),
            f'"all", 0 for no curve, or a whole number from 2 to {MOST_THINNED_POINTS:,}',
        )
        self._expect("confidence", is_share(self.confidence) and 0 < self.confidence < 1, "between 0 and 1, like 0.95")
        self._expect(
            "max_fpr", self.max_fpr is None or (is_share(self.max_fpr) and self.max_fpr > 0), "above 0 and at most 1"
        )
        for rule in self.at:
            parse_rule(rule)

    def _check_together(self) -> None:
        if self.weight is not None and self.trials is not None:
            raise SparkRocError("weight and trials cannot be used together: trials already weights each row.")
        if self.baseline is not None and self.method != "exact":
            raise SparkRocError("A comparison has no bucket method, since it pairs single rows: leave out method.")
        if self.trials is not None and self.positive is not None:
            raise SparkRocError("With trials, the label holds the number of positives: leave out positive.")
        if self.weight_kind is not None and self.weight is None:
            raise SparkRocError("weight_kind describes a weight column: give weight too, or leave out weight_kind.")
        if strangers := [name for name in self.lower_is_positive if name not in self.score]:
            raise SparkRocError(
                f"lower_is_positive names {listed(strangers)}, but the score columns are {listed(self.score)}."
            )

    def _expect(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise SparkRocError(f"{name} must be {expected}, not {described(getattr(self, name))}.")


def is_share(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _texts(name: str, value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    # A Spark Column has __iter__ only to raise from it.
    several = isinstance(value, Iterable) and hasattr(type(value), "__len__") and not isinstance(value, str)
    values = tuple(value) if several and isinstance(value, Iterable) else (value,)
    texts = tuple(text for text in values if isinstance(text, str))
    if len(texts) < len(values):
        raise SparkRocError(f"{name} must be text or a list of texts, not {described(value)}.")
    if len(set(texts)) < len(texts):
        raise SparkRocError(f"{name} has the same entry twice: {listed(texts)}. Give each once.")
    return texts
