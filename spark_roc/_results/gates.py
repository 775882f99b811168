"""Gates: conditions that a result must meet before a model ships."""

from dataclasses import dataclass
from numbers import Real

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.publishing import with_group_keys
from spark_roc._model.arguments import is_share
from spark_roc._model.errors import GateError, SparkRocError
from spark_roc._model.options import GateOptions
from spark_roc._model.schema import own_keys
from spark_roc._model.settings import Settings
from spark_roc._model.texts import described, shortened
from spark_roc._results.result import Result, curve_name

_FAILURES_NAMED = 5


@dataclass(frozen=True)
class Gates(GateOptions):
    def __post_init__(self) -> None:
        for name in ("min_auc", "max_dropped"):
            if (value := getattr(self, name)) is not None and not is_share(value):
                raise SparkRocError(f"{name} must be a number from 0 to 1, not {described(value)}.")
        if not (isinstance(self.min_positives, Real) and self.min_positives >= 0):
            raise SparkRocError(f"min_positives must be 0 or more, not {described(self.min_positives)}.")
        if self.min_positives and self.min_auc is None and not self.require_better:
            raise SparkRocError("min_positives only says which groups a gate judges: give min_auc or require_better.")

    @property
    def are_set(self) -> bool:
        return self.min_auc is not None or self.max_dropped is not None or self.require_better

    def check(self, result: Result) -> None:
        if self.require_better and "comparison" not in result.tables:
            raise SparkRocError("require_better needs a comparison: make the result with compare.")
        summary = with_group_keys(result.tables["summary"], result.settings)
        judged = summary.where(F.col("auc").isNotNull() & (F.col("positives") >= self.min_positives))
        missed = []
        if self.min_auc is not None:
            reaches = F.col("auc_lower_bound") >= self.min_auc
            missed += self._judge(f"min_auc {self.min_auc}", judged, reaches, ["auc_lower_bound"], result)
        if self.max_dropped is not None:
            missed += _too_many_dropped(summary, self.max_dropped, result.settings)
        if self.require_better:
            compared = with_group_keys(result.tables["comparison"], result.settings)
            keys = compared.columns[: compared.columns.index("baseline")]
            same_curve = [compared[key].eqNullSafe(F.col(f"judged_{key}")) for key in keys]
            pairs = compared.join(
                judged.select(*(F.col(key).alias(f"judged_{key}") for key in keys)), same_curve, "semi"
            )
            is_better = (F.col("difference_ci_low") > 0) & (F.least("auc", "baseline_auc") >= 0.5)
            missed += self._judge(
                "require_better", pairs, is_better, ["difference_ci_low", "auc", "baseline_auc"], result
            )
        if missed:
            raise GateError("Gate missed. " + " ".join(missed))

    def _judge(self, gate: str, judged: DataFrame, passes: Column, shown: list[str], result: Result) -> list[str]:
        failing = judged.where(~F.coalesce(passes, F.lit(False)))
        total, failures = judged.agg(F.count(F.lit(1)), F.count(F.lit(1)) - F.count_if(passes)).collect()[0]
        if total == 0:
            # A stalled label feed leaves one class, and must not pass.
            enough = f" and at least {self.min_positives:g} positives" if self.min_positives else ""
            return [f"{gate}: nothing was judged, because no result has both classes{enough}."]
        if failures == 0:
            return []
        worst = failing.orderBy(shown[0]).select(curve_name(result.settings, always_score=True), *shown)
        named = [
            f"{shortened(row[0])} ({', '.join(f'{column} {_shown(row[column])}' for column in shown)})"
            for row in worst.limit(_FAILURES_NAMED).collect()
        ]
        more = "; and more" if failures > len(named) else ""
        return [f"{gate}: {failures:,} of {total:,} failed: {'; '.join(named)}{more}."]


def _too_many_dropped(summary: DataFrame, most: float, settings: Settings) -> list[str]:
    targets = summary.where(~F.col("is_overall")).groupBy(*own_keys("summary", settings))
    totals = targets.agg(F.sum("rows"), F.sum("rows_dropped")).drop("is_overall", "class")
    return [
        f"max_dropped {most}: {name} dropped {dropped:,} of {kept + dropped:,} rows ({dropped / (kept + dropped):.4g})."
        for name, kept, dropped in sorted(set(totals.collect()))
        if dropped / (kept + dropped) > most
    ]


def _shown(value: float | None) -> str:
    return (
        "is null: it needs two rows a class and two clusters, and weights need a weight_kind"
        if value is None
        else f"{value:.9g}"
    )
