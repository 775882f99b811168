"""Gates: conditions that a result must meet before a model ships, or stays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._config import arguments
from spark_roc._config.arguments import is_share
from spark_roc._config.keys import list_leading_keys, list_own_keys, list_tag_keys
from spark_roc._config.messages import GateError, SparkRocError, describe_value, describe_values, shorten_text
from spark_roc._config.options import GateOptions, list_options
from spark_roc._config.settings import Settings
from spark_roc._engines.tables import to_internal_names
from spark_roc._results.result import Result, format_key, name_curve
from spark_roc._rows.columns import match_keys

Figure: TypeAlias = Callable[[str, float | None], str]  # a column and its value, in words

_FAILURES_NAMED = 5
_WHY_NULL = {
    "difference_ci_low": "needs two rows a class and two clusters, and weights need a weight_kind",
    "difference": "needs this curve in the reference",
    "psi": "needs this curve in the reference, and the same edges in bands for both results, or two bucket results",
}


class Failure(NamedTuple):
    what: str
    figures: dict[str, float | None]

    def describe(self, figure: Figure) -> str:
        shown = ", ".join(figure(column, value) for column, value in self.figures.items())
        return f"{self.what} ({shown})" if shown else self.what


class Verdict(NamedTuple):
    gate: str  # with its limit
    is_met: bool
    reason: str
    worst: tuple[Failure, ...] = ()  # one more than are named, if there are more

    def list_worst(self, figure: Figure) -> list[str]:
        first = [failure.describe(figure) for failure in self.worst[:_FAILURES_NAMED]]
        return first + ["and more"] * (len(self.worst) > _FAILURES_NAMED)

    def __str__(self) -> str:
        named = self.list_worst(_format_figure)
        return f"{self.gate}: {self.reason}{': ' * bool(named)}{'; '.join(named)}."


@dataclass(frozen=True)
class Gates(GateOptions):
    def __post_init__(self) -> None:
        for name in ("min_auc", "max_dropped", "max_drop"):
            if (value := getattr(self, name)) is not None and not is_share(value):
                raise SparkRocError(f"{name} must be a number from 0 to 1, not {describe_value(value)}.")
        for name, value in (("min_positives", self.min_positives), ("max_psi", self.max_psi or 0)):
            if not (isinstance(value, Real) and value >= 0):
                raise SparkRocError(f"{name} must be 0 or more, not {describe_value(value)}.")
        if self.min_positives and self.min_auc is None and not (self.require_better or self.need_drift):
            raise SparkRocError(
                "min_positives only says which groups a gate judges: give min_auc, max_drop, max_psi or require_better."
            )

    @classmethod
    def pick(cls, arguments: Mapping[str, Any]) -> "Gates":
        """From those of the arguments that are about gates."""
        return cls(**{name: arguments[name] for name in list_options(GateOptions) if name in arguments})

    @property
    def are_set(self) -> bool:
        return self.min_auc is not None or self.max_dropped is not None or self.require_better or self.need_drift

    @property
    def need_drift(self) -> bool:
        return self.max_drop is not None or self.max_psi is not None

    def require_reference(self, has_drift: bool) -> None:
        if self.need_drift and not has_drift:
            raise SparkRocError("max_drop and max_psi judge against another result: give reference (--reference).")

    def judge(self, result: Result) -> list[Verdict]:
        """The result has its `drift` by now, if there is a reference."""
        if self.require_better and "comparison" not in result.tables:
            raise SparkRocError("require_better needs a comparison: make the result with compare.")
        self.require_reference("drift" in result.tables)
        if self.require_better or self.need_drift:
            result.require_told_apart()
        verdicts = list(self._judge_each(result))
        if empty := [arguments.format_tags(run.tags) or run.id for run in result.runs if run.is_empty]:
            unjudged = f"nothing was judged for {describe_values(empty)}, where there are no rows"
            return [Verdict(each.gate, False, unjudged) if each.is_met else each for each in verdicts]
        return verdicts

    def _judge_each(self, result: Result) -> Iterator[Verdict]:
        settings = result.settings
        summary = to_internal_names(result.tables["summary"], settings)
        large = summary.where(F.col("positives") >= self.min_positives)
        defined = large.where(F.col("auc").isNotNull())
        enough = f", among those with at least {self.min_positives:g} positives" if self.min_positives else ""

        def of(curves: DataFrame, name: str) -> DataFrame:
            keys = [*list_leading_keys(settings), *list_own_keys(name, settings)]
            judged = curves.select(*keys).toDF(*(f"judged_{key}" for key in keys))
            return to_internal_names(result.tables[name], settings).join(judged, match_keys(keys, "judged_"), "semi")

        def verdict(gate: str, judged: DataFrame, passes: Column, shown: list[str], lack: str) -> Verdict:
            found = _judge_curves(
                gate, judged, passes, shown, "there are no rows" if result.is_empty else lack, settings
            )
            expected = (
                summary.where(F.col("score_column") != settings.baseline) if gate == "require_better" else summary
            )
            if found.is_met and (unjudged := _name_unjudged(expected, judged, settings)):
                return Verdict(gate, False, f"nothing was judged for {unjudged}, where {lack}")
            return found

        one_class = f"no result has both classes{enough}"
        if self.min_auc is not None:
            reaches = F.col("auc_lower_bound") >= self.min_auc
            yield verdict(f"min_auc {self.min_auc}", defined, reaches, ["auc_lower_bound"], one_class)
        if self.max_dropped is not None:
            yield _judge_dropped_rows(summary, self.max_dropped, settings)
        if self.require_better:
            is_better = (F.col("difference_ci_low") > 0) & (F.least("auc", "baseline_auc") >= 0.5)
            shown = ["difference_ci_low", "auc", "baseline_auc"]
            yield verdict(
                "require_better", of(defined, "comparison"), is_better, shown, f"no comparison has both classes{enough}"
            )
        # A group that only one side has is passed over. The pooled curve is no group.
        is_in_reference = F.col("reference_auc").isNotNull() | F.col("is_overall")
        if self.max_drop is not None:
            judged = of(defined, "drift").where(is_in_reference)
            may_be_noise = F.coalesce(F.col("difference_ci_high") >= 0, F.lit(False))
            holds = (F.col("difference") >= -self.max_drop) | may_be_noise
            lack = f"no curve has an AUC both here and in the reference{enough}"
            yield verdict(f"max_drop {self.max_drop}", judged, holds, ["difference", "auc", "reference_auc"], lack)
        if self.max_psi is not None:
            judged = of(large, "drift").where(F.col("psi").isNotNull() | is_in_reference)
            lack = f"no curve has a psi{enough}. It {_WHY_NULL['psi']}"
            yield verdict(f"max_psi {self.max_psi}", judged, F.col("psi") <= self.max_psi, ["psi"], lack)


def enforce_gates(verdicts: list[Verdict]) -> None:
    if missed := [str(each) for each in verdicts if not each.is_met]:
        raise GateError("Gate missed. " + " ".join(missed))


def _judge_curves(
    gate: str, judged: DataFrame, passes: Column, shown: list[str], lack: str, settings: Settings
) -> Verdict:
    total, failures = judged.agg(F.count(F.lit(1)), F.count(F.lit(1)) - F.count_if(passes)).collect()[0]
    if total == 0:
        # A stalled label feed leaves one class, and must not pass.
        return Verdict(gate, False, f"nothing was judged, because {lack}")
    if failures == 0:
        return Verdict(gate, True, f"{total:,} of {total:,} passed")
    failing = judged.where(~F.coalesce(passes, F.lit(False)))
    worst = failing.orderBy(F.desc("psi") if shown == ["psi"] else shown[0]).limit(_FAILURES_NAMED + 1)
    named = [
        Failure(shorten_text(row[0]), {column: row[column] for column in shown})
        for row in worst.select(name_curve(settings, always_score=True), *shown).collect()
    ]
    return Verdict(gate, False, f"{failures:,} of {total:,} failed", tuple(named))


def _name_unjudged(summary: DataFrame, judged: DataFrame, settings: Settings) -> str:
    """A result or a score column that would miss the gate alone must not pass among the others."""
    if len(settings.models) == 1 and all(tag.value is not None for tag in settings.tags):
        return ""
    keys = [*list_tag_keys(settings), *(["score_column"] if len(settings.models) > 1 else [])]
    names = [tag.name for tag in settings.tags] + ["score"]
    name = F.concat_ws(", ", *map(format_key, names, keys))
    unjudged = summary.select(*keys).subtract(judged.select(*keys)).orderBy(*keys)
    return describe_values(row[0] for row in unjudged.select(name).head(21))


def _judge_dropped_rows(summary: DataFrame, most: float, settings: Settings) -> Verdict:
    keys = [*list_tag_keys(settings), *list_own_keys("summary", settings)]
    sums = (
        summary.where(F.col("is_overall") == settings.overall).groupBy(*keys).agg(F.sum("rows"), F.sum("rows_dropped"))
    )
    whole = name_curve(settings.without_groups, always_score=True, table="averages")
    totals = sorted(set(sums.select(whole, *sums.columns[-2:]).collect()), key=lambda row: row[1] / (row[1] + row[2]))
    failing = [
        Failure(
            f"{shorten_text(name)} dropped {dropped:,} of {kept + dropped:,} rows ({dropped / (kept + dropped):.4g})",
            {},
        )
        for name, kept, dropped in totals
        if dropped / (kept + dropped) > most
    ]
    if not totals:
        return Verdict(f"max_dropped {most}", False, "nothing was judged, because there are no rows")
    reason = f"{len(failing) or len(totals):,} of {len(totals):,} {'failed' if failing else 'passed'}"
    return Verdict(f"max_dropped {most}", not failing, reason, tuple(failing))


def _format_figure(column: str, value: float | None) -> str:
    if value is not None:
        return f"{column} {value:.9g}"
    return f"{column} is null" + (f", so it cannot be judged: it {_WHY_NULL[column]}" if column in _WHY_NULL else "")
