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
        "label", "text", "COLUMN", "the label column: 0/1, -1/1, true/false, yes/no, Y/N or T/F"
    )
    score: Columns = declare_option(
        "score", "list", "COLUMN", "one or more score columns: numbers, arrays or ML vectors"
    )
    positive: str | float | bool | None = declare_option(
        None, "value", "VALUE", "the label of the positive class, such as fraud; all other labels are negative"
    )
    classes: Iterable[str | float | bool] | None = declare_option(
        None, "values", "VALUE", "multiclass (one-vs-rest): the labels, in the order of their scores"
    )
    score_index: int | None = declare_option(None, "whole", "N", "the element of a vector or array that is the score")
    lower_is_positive: Columns | bool = declare_option(
        (), "some", "COLUMN", "scores where low means positive, such as a credit score; no column means all"
    )
    invalid: Literal["error", "drop"] = declare_option(
        "error", "text", "error|drop", "what to do with invalid rows, such as those with a null label"
    )
    weight: OneColumn | None = declare_option(None, "text", "COLUMN", "a column of sample weights")
    weight_kind: Literal["sampling", "frequency"] | None = declare_option(
        None, "text", "sampling|frequency", "a weight undoes sampling, or counts repeated rows; needed for intervals"
    )
    trials: OneColumn | None = declare_option(
        None, "text", "COLUMN", "for aggregated rows, such as impressions; the label then counts the clicks"
    )
    method: Literal["exact", "bucket"] = declare_option(
        "exact", "text", "exact|bucket", "bucket uses a fine histogram: it is faster, and days can be merged"
    )
    engine: Literal["auto", "sql", "arrow"] = declare_option(
        "auto", "text", "auto|sql|arrow", "arrow reads once; sql needs no Python on the executors"
    )
    feed: Literal["auto", "spark"] = declare_option(
        "auto", "text", "auto|spark", "who reads Parquet files: auto lets the Python workers, which is faster"
    )


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    points: Points = declare_option(1000, "points", "N|all", "how many points of each ROC curve to keep; 0 for none")
    confidence: float = declare_option(0.95, "number", "LEVEL", "the level of the confidence intervals")
    max_fpr: float | None = declare_option(
        None, "number", "X", "add the partial AUC up to this false positive rate, such as 0.1"
    )
    at: Names = declare_option(
        (),
        "list",
        "RULE",
        "pick thresholds: fpr=X, tpr=X (or recall=X), precision=X, alert_rate=X, alerts=N, threshold=X, youden, f1 "
        "or cost=A:B",
    )
    bands: int | Iterable[float] | None = declare_option(
        None, "bands", "N|EDGE", "add a gains and lift table: 10 for deciles, or edges such as 0.1 0.5"
    )


@dataclass(frozen=True, kw_only=True)
class TagOption:
    tags: Mapping[str, TagValue] | None = declare_option(
        None, "pairs", "NAME=VALUE", "add a constant column to every table, such as day=2026-03-01"
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(TagOption, FigureOptions, RowOptions):
    group_by: Columns = declare_option((), "list", "COLUMN", "give a result for each group, such as each country")
    overall: bool = declare_option(False, "switch", "", "add a result for all rows, and compare each group with it")
    slices: Slices = declare_option(
        (), "slices", "COLUMN[,COLUMN]", "group in several ways in one run, such as origin and carrier,month"
    )
    shared_threshold: bool = declare_option(
        False, "switch", "", "pick each threshold on all rows, and use it for every group"
    )
    amount: OneColumn | None = declare_option(
        None, "text", "COLUMN", "a column of money: add how much each threshold catches"
    )
    average: Names = declare_option(
        ("macro", "weighted"), "list", "KIND", "over the classes: macro, weighted, micro or ovo"
    )
    within: OneColumn | None = declare_option(
        None, "text", "COLUMN", "add the per-user AUC (GAUC): give the user id column"
    )
    cluster: OneColumn | None = declare_option(
        None, "text", "COLUMN", "widen the intervals for rows that share this, such as a customer id"
    )
    probability: bool = declare_option(
        False, "switch", "", "the scores are probabilities: add log loss, Brier, ECE and bands"
    )
    allow_empty: bool = declare_option(False, "switch", "", "accept an input without rows; it fails every gate")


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
        None, "any", "NAME", "the groups and tags to keep; no name means one result for all rows"
    )
    overall: bool | None = declare_option(None, "switch", "", "add a result for all rows (default: as the inputs do)")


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
