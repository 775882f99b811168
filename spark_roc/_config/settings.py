"""What to compute: the arguments of a run, checked once and stored with its result."""

import json
import math
from collections import Counter
from collections.abc import Set
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from spark_roc._config.arguments import (
    MAX_COUNTED_RULES,
    MAX_THINNED_POINTS,
    Rule,
    Tags,
    check_limit,
    dump_tags,
    is_count,
    is_share,
    load_tags,
    parse_bands,
    parse_classes,
    parse_rule,
    parse_slices,
    parse_tags,
    parse_texts,
    to_plain,
)
from spark_roc._config.messages import SparkRocError, describe_value, describe_values
from spark_roc._config.options import RunOptions, list_options
from spark_roc._config.schema import list_group_names, list_names, map_public_names

AVERAGES = ("macro", "weighted", "micro", "ovo")
SLICE = ""  # stands for the key `slice` among the groups, since a column of the user's may have that name
_USUAL_BANDS = 10


class Target(NamedTuple):
    """One score for one class. Engines know it by its position; without `classes` there is one for each column."""

    column: str
    sign: float  # what turns the score into one that is higher for positives, and back
    model: int  # the position of the first target of its model
    class_position: int  # in a comparison, this is also the position of the baseline's target


@dataclass(frozen=True, kw_only=True)
class Settings(RunOptions):
    # What users may give as one name or as several is a tuple here.
    score: tuple[str, ...]  # in a comparison, the baseline comes first
    lower_is_positive: tuple[str, ...]
    group_by: tuple[str, ...]
    slices: tuple[tuple[str, ...], ...]
    at: tuple[str, ...]
    average: tuple[str, ...]
    classes: tuple[str, ...] = ()
    bands: int | tuple[float, ...] | None  # edges rise
    tags: Tags = ()  # type: ignore[assignment]
    # What users may give as a Column is its name here.
    label: str
    weight: str | None
    trials: str | None
    within: str | None
    cluster: str | None
    amount: str | None
    baseline: str | None = None
    has_column_per_class: bool = False  # the score columns are then one model, not a vector each
    float32_scores: tuple[str, ...] | None = None  # None in a stored result that does not say
    bucket_cuts: tuple[float, ...] = ()  # mirrored scores at which the buckets are cut, beside the grid

    @classmethod
    def parse(cls, **arguments: Any) -> "Settings":
        """Settings from arguments as users give them: a name for a list of one, NumPy scalars for numbers."""
        given = {name: to_plain(value) for name, value in arguments.items()}
        if given.get("classes") is not None and any(isinstance(given.get(name), Set) for name in ("classes", "score")):
            raise SparkRocError("A set has no order, and classes are paired with their scores by order: give a list.")
        lower_for_all = given.pop("lower_is_positive") if isinstance(given.get("lower_is_positive"), bool) else False
        for name in ("score", "lower_is_positive", "group_by", "at", "average"):
            given[name] = parse_texts(name, given.get(name, getattr(RunOptions, name)))
        given["slices"] = parse_slices(given.get("slices"))
        given["tags"] = parse_tags(given.get("tags"))
        given["classes"] = parse_classes(given.get("classes"))
        given["bands"] = parse_bands(given.get("bands")) or (_USUAL_BANDS if given.get("probability") else None)
        if given.get("probability") and isinstance(given["bands"], tuple):
            given["bands"] = tuple(edge for edge in given["bands"] if edge not in (0, 1)) or 1  # the ends cut nothing
        if given.get("baseline") is not None:
            if not isinstance(given["baseline"], str):
                raise SparkRocError(f"baseline must be one column name, not {describe_value(given['baseline'])}.")
            if not given["score"] or given["baseline"] in given["score"]:
                raise SparkRocError("score must name one or more challengers, other than the baseline.")
            check_limit("challengers", len(given["score"]))
            given["score"] = (given["baseline"], *given["score"])
        if lower_for_all:
            given["lower_is_positive"] = given["score"]
        if isinstance(overall := given.get("overall", False), bool):
            is_asked = overall or given.get("shared_threshold") is True
            given["overall"] = bool(given["slices"] or (given["group_by"] and is_asked))
        settings = cls(**given)
        settings._check_each()
        settings._check_together()
        settings._check_classes()
        settings._check_counted()
        return settings.with_tags(settings.tags)

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        stored = json.loads(text)
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        frozen: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
        frozen |= {"tags": load_tags(stored), "slices": tuple(map(tuple, stored.get("slices", ())))}
        return cls(**frozen)

    def to_json(self, **more: object) -> str:
        return json.dumps(asdict(self) | dump_tags(self.tags) | more)

    def with_tags(self, tags: Tags) -> "Settings":
        # A column of version 3 gives way instead, since stored results may have a tag of its name.
        own = (*self.group_by, *self.slice_columns)
        public = map_public_names(list_group_names(own))
        taken = {*map(str.lower, (*own, *list_group_names(own)))}
        taken |= {public.get(name, name) for name in ("class", *list_names(2))}
        for tag in tags:
            if tag.name.lower() in taken:
                raise SparkRocError(f"The tag {tag.name!r} has the name of another column of the result. Rename it.")
            taken.add(tag.name.lower())
        return replace(self, tags=tags)

    @property
    def without_groups(self) -> "Settings":
        return replace(self, group_by=(), slices=(), overall=False)

    @property
    def slice_names(self) -> list[str]:
        return list(map(", ".join, self.slices))

    @property
    def slice_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for entry in self.slices for name in entry))

    @property
    def groups(self) -> tuple[str, ...]:
        """The keys of a result that follow its tags."""
        return (*self.group_by, SLICE, *self.slice_columns) if self.slices else self.group_by

    @property
    def group_names(self) -> list[str]:
        """Of those keys in the result's tables."""
        return [name or self.public_names["slice"] for name in list_group_names(self.groups)]

    @property
    def public_names(self) -> dict[str, str]:
        return map_public_names([*(tag.name for tag in self.tags), *list_group_names(self.groups)])

    @property
    def weighted(self) -> bool:
        return self.weight is not None or self.trials is not None

    @property
    def has_variance(self) -> bool:
        return self.weight is None or self.weight_kind is not None or self.cluster is not None

    @property
    def counts_rows(self) -> bool:
        """Whether a class's weight is its number of rows."""
        return self.weight is None or self.weight_kind == "frequency"

    @property
    def has_independent_counts(self) -> bool:
        """Whether a count alone tells how sure a share of it is."""
        return self.cluster is None and self.counts_rows

    @property
    def is_sampling(self) -> bool:
        return self.weight_kind == "sampling"

    @property
    def signs(self) -> list[float]:
        return [target.sign for target in self.targets]

    @property
    def directions(self) -> set[float]:
        """The signs that occur."""
        lower = set(self.lower_is_positive)
        return {sign for sign, occurs in ((-1.0, lower), (1.0, not lower.issuperset(self.score))) if occurs}

    @property
    def targets_per_model(self) -> int:
        return len(self.classes) or 1

    @property
    def target_count(self) -> int:
        return len(self.score) * (1 if self.has_column_per_class else self.targets_per_model)

    @property
    def targets(self) -> list[Target]:
        return list(map(self.target, range(self.target_count)))

    def target(self, position: int) -> Target:
        model, own = divmod(position, self.targets_per_model)
        column = self.score[own if self.has_column_per_class else model]
        return Target(column, -1.0 if column in self.lower_is_positive else 1.0, position - own, own)

    @property
    def models(self) -> dict[int, str]:
        """Each model's name, under the position of its first target."""
        names = [", ".join(self.score)] if self.has_column_per_class else self.score
        return {at * self.targets_per_model: name for at, name in enumerate(names)}

    @property
    def challengers(self) -> range:
        """The positions of their targets."""
        return range(0) if self.baseline is None else range(self.targets_per_model, self.target_count)

    @property
    def averages(self) -> tuple[str, ...]:
        return self.average if self.classes else ()

    @property
    def edges(self) -> tuple[float, ...]:
        return self.bands if isinstance(self.bands, tuple) else ()

    @property
    def cuts(self) -> tuple[float, ...]:
        """The edges, as the scores are compared with them."""
        return tuple(map(self._round_threshold, self.edges))

    @property
    def thresholds(self) -> list[float]:
        """Those that rules give."""
        return [rule.numbers[0] for rule in self.rules if rule.name == "threshold"]

    @property
    def thinned_points(self) -> int:
        return 0 if self.points == "all" else self.points

    @property
    def rules(self) -> list[Rule]:
        return [self.round_rule(parse_rule(rule)) for rule in self.at]

    @property
    def swept_rules(self) -> list[Rule]:
        """The rules, and then those for the paired tests' slopes: all the lower points, and all the upper ones."""
        rules = self.rules
        held = [rule for rule in rules if rule.held_rate] if self.has_paired_tests else []
        return [*rules, *(replace(rule, shift=shift) for shift in (-1, 1) for rule in held)]

    @property
    def asks_for_counts(self) -> bool:
        """Whether some figure needs the count pass."""
        is_paired = self.baseline is not None and (self.at or self.probability)
        needs_errors = is_paired or (self.at and (self.cluster is not None or self.is_sampling))
        return self.amount is not None or self.shared_threshold or bool(self.has_variance and needs_errors)

    @property
    def has_count_pass(self) -> bool:
        return self.asks_for_counts and len(self.at) <= MAX_COUNTED_RULES

    @property
    def has_paired_tests(self) -> bool:
        """Of other figures than the AUC."""
        return self.baseline is not None and self.has_variance and self.has_count_pass

    @property
    def is_float32(self) -> bool:
        """Whether all scores are. Where only some are, an engine takes `with_precision` for each."""
        return len(self.float32_scores or ()) == len(self.score)

    def with_precision(self, is_float32: bool) -> "Settings":
        return self if is_float32 == self.is_float32 else replace(self, float32_scores=self.score if is_float32 else ())

    def has_float32(self, position: int) -> bool:
        return self.target(position).column in (self.float32_scores or ())

    def with_bucket_cuts(self) -> "Settings":
        """One list serves all scores, since a cut that some score does not need does it no harm."""
        if self.method != "bucket":
            return self
        kinds = [self, *([self.with_precision(True)] if self.float32_scores else [])]
        cuts = {sign * cut + 0.0 for own in kinds for cut in (*own.cuts, *own.thresholds) for sign in self.directions}
        return replace(self, bucket_cuts=tuple(sorted(filter(math.isfinite, cuts))))

    def round_rule(self, rule: Rule) -> Rule:
        return replace(rule, numbers=(self._round_threshold(rule.numbers[0]),)) if rule.name == "threshold" else rule

    def _round_threshold(self, threshold: float) -> float:
        """As a float32, a score of 0.7 lies below the double 0.7."""
        is_in_range = 1e-45 <= abs(threshold) <= 3.4e38
        return float(np.float32(threshold)) if self.is_float32 and is_in_range else threshold

    @property
    def number_columns(self) -> list[str]:
        return [name for name in (*self.score, self.weight, self.trials, self.amount) if name is not None]

    @property
    def group_columns(self) -> list[str]:
        return [name for name in (*self.group_by, *self.slice_columns, self.within, self.cluster) if name is not None]

    def _check_each(self) -> None:
        self._expect("label", isinstance(self.label, str), "a column name")
        self._expect("score", bool(self.score), "one or more column names")
        check_limit("score columns", len(self.score))
        check_limit("rules", len(self.at))
        check_limit("group columns", len(self.groups), "Join them into one struct column.")
        for name in ("weight", "trials", "within", "cluster", "amount"):
            self._expect(name, isinstance(getattr(self, name), str | None), "one column name")
        for name, option in list_options(RunOptions).items():
            if option.kind == "text" and "|" in option.value:
                choices = (*option.value.split("|"), *([None] if getattr(RunOptions, name) is None else []))
                self._expect(name, getattr(self, name) in choices, f"one of {describe_values(choices)}")
        for name in ("overall", "shared_threshold", "probability", "allow_empty"):
            self._expect(name, isinstance(getattr(self, name), bool), "true or false")
        self._expect(
            "average", set() < set(self.average) <= set(AVERAGES), f"one or more of {describe_values(AVERAGES)}"
        )
        self._expect("positive", isinstance(self.positive, str | int | float | None), "text, a number or a boolean")
        self._expect("score_index", self.score_index is None or is_count(self.score_index), "0 or more")
        self._expect(
            "points",
            self.points == "all" or (is_count(self.points) and 1 != int(self.points) <= MAX_THINNED_POINTS),
            f'"all", 0 for no curve, or a whole number from 2 to {MAX_THINNED_POINTS:,}',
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
        if self.cluster is not None and self.method != "exact":
            raise SparkRocError("cluster has no bucket method, since it needs single rows: leave out one of them.")
        if self.probability and self.lower_is_positive:
            raise SparkRocError(
                "probability says that the scores are those of the positive class, so lower_is_positive cannot hold. "
                "Give 1 - score as the score."
            )
        if SLICE in (columns := (*self.group_by, *self.slice_columns)):
            raise SparkRocError("A column of group_by or slices has no name. Check for a stray comma.")
        folded = Counter(map(str.lower, columns))
        if twice := [name for name in self.slice_columns if folded[name.lower()] > 1]:
            raise SparkRocError(
                f"slices names {twice[0]!r}, which group_by names too, or another slice spells otherwise. Each column "
                "of group_by is part of every slice already."
            )
        if strangers := [name for name in self.lower_is_positive if name not in self.score]:
            raise SparkRocError(
                f"lower_is_positive names {describe_values(strangers)}, but the score columns are "
                f"{describe_values(self.score)}."
            )

    def _check_classes(self) -> None:
        if not self.classes:
            if self.average != RunOptions.average:
                raise SparkRocError("average is taken over classes: give classes too, or leave out average.")
            return
        check_limit("classes", len(self.classes), "Evaluate the largest, each with positive and score_index.")
        for name in ("positive", "score_index", "trials"):
            if getattr(self, name) is not None:
                raise SparkRocError(f"With classes, each row has its class and a score for each: leave out {name}.")
        if "ovo" in self.average:
            check_limit("classes for ovo", len(self.classes), "Use another average.")
            if self.weighted:
                raise SparkRocError('The average "ovo" takes no weights. Use another, or leave out weight.')

    def _check_counted(self) -> None:
        for name in (name for name in ("amount", "shared_threshold") if getattr(self, name) not in (None, False)):
            if not self.at:
                raise SparkRocError(f'{name} is about operating points: give a rule too, such as at="fpr=0.01".')
            check_limit("rules with amount or shared_threshold", len(self.at))
        if self.shared_threshold and not self.groups:
            raise SparkRocError("shared_threshold is for groups: give group_by or slices too, or leave it out.")

    def _expect(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise SparkRocError(f"{name} must be {expected}, not {describe_value(getattr(self, name))}.")
