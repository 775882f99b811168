"""Each option, declared once. The Python signatures, their docs, the flags and the `--config` keys follow from here."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from difflib import get_close_matches
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar

from spark_roc._model.frames import require_dataframe
from spark_roc._model.tags import TagValue


class Expression(Protocol):
    """A Spark Column, classic or of Spark Connect."""

    def alias(self, *alias: str, **kwargs: Any) -> Any: ...


Names: TypeAlias = str | Sequence[str]
OneColumn: TypeAlias = str | Expression
Columns: TypeAlias = OneColumn | Sequence[OneColumn]
Folder: TypeAlias = str | PathLike[str]
Points: TypeAlias = int | Literal["all"]
Given = ParamSpec("Given")
Subject = TypeVar("Subject")
Answer = TypeVar("Answer")


class Option(NamedTuple):
    kind: str  # how a flag or a `--config` value is read
    value: str  # what stands for the value in `--help`
    help: str


def option(default: object, kind: str, value: str, help: str) -> Any:
    return field(default=default, metadata={"option": Option(kind, value, help)})


def declared(options: Any) -> dict[str, Option]:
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
    label: OneColumn = option("label", "text", "COLUMN", "0/1, -1/1, true/false, yes/no, Y/N or T/F; or see `positive`")
    score: Columns = option("score", "list", "COLUMN", "one or more columns of numbers, arrays or ML vectors")
    positive: str | float | bool | None = option(
        None, "value", "VALUE", "the label value of the positive class; every other value is then negative"
    )
    classes: Iterable[str | float | bool] | None = option(
        None, "values", "VALUE", "several classes, in the order of their scores; each is taken against the rest"
    )
    score_index: int | None = option(None, "whole", "N", "the element of a vector or array that is the score")
    lower_is_positive: Columns | bool = option(
        (), "some", "COLUMN", "the score columns in which a low value means positive; True, or the bare flag, for all"
    )
    invalid: Literal["error", "drop"] = option(
        "error", "text", "error|drop", "whether invalid rows are an error, or are dropped and counted"
    )
    weight: OneColumn | None = option(None, "text", "COLUMN", "a column of weights, finite and not negative")
    weight_kind: Literal["sampling", "frequency"] | None = option(
        None, "text", "sampling|frequency", "what the weights stand for; without it there is no standard error"
    )
    trials: OneColumn | None = option(
        None, "text", "COLUMN", "for aggregated rows: the trials, of which the label counts the positives"
    )
    method: Literal["exact", "bucket"] = option(
        "exact", "text", "exact|bucket", "bucket gives certain bounds on the AUC, and results that merge"
    )
    engine: Literal["auto", "sql", "arrow"] = option(
        "auto", "text", "auto|sql|arrow", "arrow reads once; sql needs no Python on the executors"
    )
    feed: Literal["auto", "spark"] = option(
        "auto", "text", "auto|spark", "auto lets the workers read plain Parquet files themselves; spark never does"
    )


@dataclass(frozen=True, kw_only=True)
class GroupOptions:
    group_by: Columns = option((), "list", "COLUMN", "columns whose groups each get a result")
    overall: bool = option(False, "switch", "", "add the pooled result of all groups")


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    points: Points = option(1000, "points", "N|all", "the most points of a curve; 0 for no curve")
    confidence: float = option(0.95, "number", "LEVEL", "the level of the intervals")
    max_fpr: float | None = option(None, "number", "X", "where the partial AUC ends")
    at: Names = option(
        (),
        "list",
        "RULE",
        "operating points: fpr=X, tpr=X (or recall=X), precision=X, alert_rate=X, threshold=X, youden, f1 or cost=A:B",
    )
    bands: int | Iterable[float] | None = option(
        None, "bands", "N|EDGE", "the table `bands`: this many of equal weight, or cut at these scores"
    )


@dataclass(frozen=True, kw_only=True)
class AverageOption:
    average: Names = option(("macro", "weighted"), "list", "KIND", "over the classes: macro, weighted, micro or ovo")


@dataclass(frozen=True, kw_only=True)
class TagOption:
    tags: Mapping[str, TagValue] | None = option(
        None, "pairs", "NAME=VALUE", "constant keys in front of every table, such as the day or the model"
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(TagOption, AverageOption, FigureOptions, GroupOptions, RowOptions):
    within: OneColumn | None = option(
        None, "text", "COLUMN", "add the mean of the AUCs within each value, such as a user id"
    )
    cluster: OneColumn | None = option(
        None, "text", "COLUMN", "rows with one value are not independent, which widens the intervals"
    )
    probability: bool = option(False, "switch", "", "the scores are probabilities: add log loss, Brier, ECE and bands")
    allow_empty: bool = option(False, "switch", "", "no rows give an empty result, which misses every gate")


@dataclass(frozen=True, kw_only=True)
class ScratchOption:
    scratch: Folder | None = option(
        None, "text", "DIR", "a folder for tables too large to collect; a job has one inside its output"
    )


@dataclass(frozen=True, kw_only=True)
class AucOptions(ScratchOption, AverageOption, RowOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class CurveOptions(ScratchOption, GroupOptions, RowOptions):
    points: Points = option("all", "points", "N|all", "the most points of a curve")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScratchOption, RunOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class CompareOptions(EvaluateOptions):
    baseline: OneColumn = option(MISSING, "text", "COLUMN", "the score column that each other one is tested against")


@dataclass(frozen=True, kw_only=True)
class MergeOptions(ScratchOption, TagOption, FigureOptions):
    group_by: Columns | None = option(
        None, "any", "NAME", "the groups and tags to keep as groups; an empty list, or the bare flag, pools them all"
    )
    overall: bool | None = option(None, "switch", "", "add the pooled result of all groups; unset, as the results do")


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    min_auc: float | None = option(None, "number", "X", "a gate: every judged AUC must reach this")
    min_positives: float = option(0, "number", "N", "do not judge groups with fewer positives")
    max_dropped: float | None = option(None, "number", "SHARE", "a gate: at most this share of rows may be dropped")
    require_better: bool = option(False, "switch", "", "a gate: each challenger must be significantly better")
    reference: Any = option(None, "text", "RESULT_DIR", "an earlier result to stand against, for the table `drift`")
    max_drop: float | None = option(
        None, "number", "X", "a gate: no AUC may lie further below the reference's, unless that is within the noise"
    )
    max_psi: float | None = option(None, "number", "X", "a gate: no psi against the reference may pass this")


def require_keywords(function: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in sorted({*given} - {*known}):
        hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, 1))
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}.{hint}")


def takes(
    options: Callable[Given, object],
) -> Callable[[Callable[[Subject, dict[str, Any]], Answer]], Callable[Concatenate[Subject, Given], Answer]]:
    """Makes a function of a subject and a dict public: the options become its keywords, for people and for tools."""

    def decorate(
        function: Callable[[Subject, dict[str, Any]], Answer],
    ) -> Callable[Concatenate[Subject, Given], Answer]:
        own = inspect.signature(function)
        subject = next(iter(own.parameters.values()))
        public = own.replace(parameters=[subject, *inspect.signature(options).parameters.values()])

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Answer:
            # First, since compare(one_result, another) would only hear that it has too many arguments.
            if subject.name == "df" and (arguments or "df" in keywords):
                require_dataframe(arguments[0] if arguments else keywords["df"])
            require_keywords(function.__qualname__, keywords, public.parameters)
            bound = public.bind(*arguments, **keywords)
            bound.apply_defaults()
            return function(bound.arguments.pop(subject.name), dict(bound.arguments))

        described = "".join(f"\n    {name}: {each.help}" for name, each in declared(options).items())
        vars(call)["__signature__"] = public
        call.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:{described}"
        return call

    return decorate
