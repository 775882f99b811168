"""Each option with its default and its help. The settings, the flags and the `--config` keys follow from here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from spark_roc._config.arguments import TagValue


class Expression(Protocol):
    """A Spark Column, classic or of Spark Connect."""

    def alias(self, *alias: str, **kwargs: Any) -> Any: ...


Names: TypeAlias = str | Sequence[str]
OneColumn: TypeAlias = str | Expression
Columns: TypeAlias = OneColumn | Sequence[OneColumn]
Slices: TypeAlias = OneColumn | Sequence[Columns]
Limits: TypeAlias = Mapping[str, float]  # by figure: a column of `summary`, or RULE:COLUMN of `operating_points`
Folder: TypeAlias = str | PathLike[str]
Points: TypeAlias = int | Literal["all"]


class Option(NamedTuple):
    kind: str  # how a flag or a `--config` value is read
    value: str  # what stands for the value in `--help`
    help: str


def declare_option(default: object, kind: str, value: str, help: str) -> Any:
    return field(default=default, metadata={"option": Option(kind, value, help)})


def list_options(options: Any) -> dict[str, Option]:
    """The options of one of the classes below, each with its default in its help."""
    found = {}
    for each in fields(options):
        described = each.metadata["option"]
        shown = " and ".join(each.default) if isinstance(each.default, tuple) else each.default
        default = f" (default: {shown})" if shown and shown is not MISSING else ""
        found[each.name] = described._replace(help=described.help + default)
    return found


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    label: OneColumn | None = declare_option(
        "label", "text", "COLUMN", "0/1, -1/1, true/false, yes/no, Y/N or T/F; or see `positive`"
    )
    score: Columns = declare_option("score", "list", "COLUMN", "one or more columns of numbers, arrays or ML vectors")
    positive: str | float | bool | None = declare_option(
        None, "value", "VALUE", "the label value of the positive class; every other value is then negative"
    )
    classes: Iterable[str | float | bool] | None = declare_option(
        None, "values", "VALUE", "several classes, in the order of their scores; each is taken against the rest"
    )
    score_index: int | None = declare_option(None, "whole", "N", "the element of a vector or array that is the score")
    lower_is_positive: Columns | bool = declare_option(
        (), "some", "COLUMN", "the score columns in which a low value means positive; True, or the bare flag, for all"
    )
    invalid: Literal["error", "drop"] = declare_option(
        "error", "text", "error|drop", "whether invalid rows are an error, or are dropped and counted"
    )
    weight: OneColumn | None = declare_option(None, "text", "COLUMN", "a column of weights, finite and not negative")
    weight_kind: Literal["sampling", "frequency"] | None = declare_option(
        None, "text", "sampling|frequency", "what the weights stand for; without it there is no standard error"
    )
    trials: OneColumn | None = declare_option(
        None, "text", "COLUMN", "for aggregated rows: the trials, of which the label counts the positives"
    )
    method: Literal["exact", "bucket"] = declare_option(
        "exact", "text", "exact|bucket", "bucket gives certain bounds on the AUC, and results that merge"
    )
    engine: Literal["auto", "sql", "arrow"] = declare_option(
        "auto", "text", "auto|sql|arrow", "arrow reads once; sql needs no Python on the executors"
    )
    feed: Literal["auto", "spark"] = declare_option(
        "auto", "text", "auto|spark", "auto lets the workers read Parquet files themselves; spark never does"
    )


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    points: Points = declare_option(1000, "points", "N|all", "the most points of a curve; 0 for no curve")
    confidence: float = declare_option(0.95, "number", "LEVEL", "the level of the intervals")
    max_fpr: float | None = declare_option(None, "number", "X", "where the partial AUC ends")
    at: Names = declare_option(
        (),
        "list",
        "RULE",
        "operating points: fpr=X, tpr=X (or recall=X), precision=X, alert_rate=X, alerts=N, threshold=X, youden, f1 "
        "or cost=A:B",
    )
    bands: int | Iterable[float] | None = declare_option(
        None, "bands", "N|EDGE", "the table `bands`: this many of equal weight, or cut at these scores"
    )


@dataclass(frozen=True, kw_only=True)
class TagOption:
    tags: Mapping[str, TagValue] | None = declare_option(
        None, "pairs", "NAME=VALUE", "constant keys in front of every table, such as the day or the model"
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(TagOption, FigureOptions, RowOptions):
    group_by: Columns = declare_option((), "list", "COLUMN", "columns whose groups each get a result")
    overall: bool = declare_option(False, "switch", "", "add the pooled result of all groups")
    slices: Slices = declare_option(
        (), "slices", "COLUMN[,COLUMN]", "ways to group the rows, each evaluated by itself, in one read"
    )
    shared_threshold: bool = declare_option(
        False, "switch", "", "every group gets the threshold that a rule picks for the pooled rows"
    )
    amount: OneColumn | None = declare_option(
        None, "text", "COLUMN", "the money at stake in each row: add how much of it each operating point catches"
    )
    average: Names = declare_option(
        ("macro", "weighted"), "list", "KIND", "over the classes: macro, weighted, micro or ovo"
    )
    within: OneColumn | None = declare_option(
        None, "text", "COLUMN", "add the mean of the AUCs within each value, such as a user id"
    )
    cluster: OneColumn | None = declare_option(
        None, "text", "COLUMN", "rows with one value are not independent, which widens the intervals"
    )
    probability: bool = declare_option(
        False, "switch", "", "the scores are probabilities: add log loss, Brier, ECE and bands"
    )
    allow_empty: bool = declare_option(False, "switch", "", "no rows give an empty result, which misses every gate")


@dataclass(frozen=True, kw_only=True)
class ScratchOption:
    scratch: Folder | None = declare_option(
        None, "text", "DIR", "a folder for tables too large to collect; a job has one inside its output"
    )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScratchOption, RunOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class CompareOptions(EvaluateOptions):
    baseline: OneColumn = declare_option(
        MISSING, "text", "COLUMN", "the score column that each other one is tested against"
    )


@dataclass(frozen=True, kw_only=True)
class MergeOptions(ScratchOption, TagOption, FigureOptions):
    group_by: Columns | None = declare_option(
        None, "any", "NAME", "the groups and tags to keep as groups; an empty list, or the bare flag, pools them all"
    )
    overall: bool | None = declare_option(
        None, "switch", "", "add the pooled result of all groups; unset, as the results do"
    )


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    min_auc: float | None = declare_option(None, "number", "X", "a gate: the AUC must be at least this")
    at_least: Limits | None = declare_option(
        None, "limits", "FIGURE=X", "a gate: the figure must be at least this, as in fpr=0.01:tpr=0.6"
    )
    at_most: Limits | None = declare_option(
        None, "limits", "FIGURE=X", "a gate: the figure must be at most this, as in calibration_ratio=1.2"
    )
    max_dropped: float | None = declare_option(
        None, "number", "SHARE", "a gate: at most this share of the rows may be dropped as invalid"
    )
    require_better: bool | Names = declare_option(
        False, "some", "FIGURE", "a gate: each challenger must be significantly better in this figure, or else the AUC"
    )
    reference: Any = declare_option(
        None, "text", "RESULT_DIR", "an earlier result to compare with; adds the tables `drift` and `metric_drift`"
    )
    max_drop: float | Limits | None = declare_option(
        None,
        "limits",
        "[FIGURE=]X",
        "a gate: the most that the figure, or else the AUC, may fall below the reference's",
    )
    max_rise: float | Limits | None = declare_option(
        None, "limits", "[FIGURE=]X", "a gate: the most that the figure may rise above the reference's"
    )
    max_psi: float | None = declare_option(
        None, "number", "X", "a gate: the most that the scores may shift from the reference's, as PSI"
    )
    min_positives: float = declare_option(0, "number", "N", "gates skip the groups that have fewer positives")
