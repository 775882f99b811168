"""The object that users get back."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._engines.outcome import naming_changed_input
from spark_roc._engines.publishing import with_internal_names
from spark_roc._model.errors import SparkRocError, require
from spark_roc._model.options import Folder, GateOptions, declared, require_keywords, takes
from spark_roc._report import destination, text, tracking
from spark_roc._results.drift import with_drift
from spark_roc._results.faults import naming_bad_files, naming_replaced_result, naming_unwritable
from spark_roc._results.gates import Gates, enforce
from spark_roc._results.loading import read_result
from spark_roc._results.output import Output
from spark_roc._results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spark_roc._report.plot import CurveDisplay


class Evaluation:
    """The result of `evaluate`, `compare`, `merge` or `load`, which are the ways to make one.

    Its tables are Spark DataFrames. One that was not asked for has its usual columns and no rows.
    """

    def __init__(self, _result: Result) -> None:
        self._result = _result

    @property
    def run_id(self) -> str:
        return self._result.run.id

    @property
    def summary(self) -> DataFrame:
        return self._result.table("summary")

    @property
    def curve(self) -> DataFrame:
        return self._result.table("curve")

    @property
    def operating_points(self) -> DataFrame:
        return self._result.table("operating_points")

    @property
    def group_auc(self) -> DataFrame:
        return self._result.table("group_auc")

    @property
    def comparison(self) -> DataFrame:
        return self._result.table("comparison")

    @property
    def bands(self) -> DataFrame:
        return self._result.table("bands")

    @property
    def averages(self) -> DataFrame:
        return self._result.table("averages")

    @property
    def drift(self) -> DataFrame:
        """As a job wrote it with `--reference`. `against` computes one."""
        return self._result.table("drift")

    @property
    def auc(self) -> float:
        """The AUC of the one model, ungrouped or overall; with classes, its first average. Raises if there is none."""
        settings = self._result.settings
        self._result.require_told_apart()
        if self._result.is_empty:
            raise SparkRocError("The AUC is undefined: the result has no rows.")
        if sum(not run.is_empty for run in self._result.runs) > 1:
            raise SparkRocError("There is one AUC for each result: read them from `summary`, or merge the results.")
        if len(settings.models) > 1:
            raise SparkRocError("There is one AUC for each score column: read them from `summary`.")
        if settings.group_by and not settings.overall:
            raise SparkRocError("There is one AUC for each group: read them from `summary`, or pass overall=True.")
        with naming_changed_input(), naming_replaced_result():
            table = with_internal_names(self.averages if settings.classes else self.summary, settings)
            rows = table.where(F.col("is_overall") == settings.overall).collect()
        if not settings.classes:
            (row,) = rows
            return defined_figure(row["auc"], row.asDict())
        (value,) = (row["auc"] for row in rows if row["average"] == settings.average[0])
        if value is None:
            raise SparkRocError("The AUC is undefined: no class has both rows of its own and others. Check any filter.")
        return float(value)

    def write(self, path: Folder, overwrite: bool = False) -> None:
        """Write the tables as Parquet folders under `path`. A complete result there is replaced only on request."""
        result = self._result
        with naming_bad_files(), naming_replaced_result(), naming_unwritable(f"The output {path}"):
            inputs = (file for table in result.inputs for file in table.inputFiles())
            Output(self.summary.sparkSession, path, overwrite, inputs, result.run.sources).write(result)

    def against(self, reference: "Evaluation | Folder") -> DataFrame:
        """The table `drift`: each curve's AUC and scores against those of an earlier result."""
        return with_drift(self._result, self._opened(reference)).tables["drift"]

    @takes(GateOptions)
    def check(self, options: dict[str, Any]) -> None:
        """Raise GateError, naming what failed, unless the result passes every gate that is given."""
        gates = Gates(**options)
        if not gates.are_set:
            raise SparkRocError(
                "There is nothing to check: give min_auc, max_dropped, require_better, max_drop or max_psi."
            )
        with naming_replaced_result():
            enforce(gates.judge(self._against(gates.reference)))

    def report(self, path: Folder, **gates: Any) -> None:
        """Write the HTML page. With the arguments of `check`, it shows the drift and the gates, but raises for none."""
        require_keywords("Evaluation.report", gates, declared(GateOptions))
        page, judged = destination.checked(path), Gates(**gates)
        with naming_replaced_result():
            result = self._against(judged.reference)
            destination.write(destination.rendered(result, judged.judge(result)), page)

    def metrics(self) -> dict[str, float]:
        """The ungrouped or pooled figures, under flat names such as "auc" and "youden.tpr"."""
        with naming_changed_input(), naming_replaced_result():
            return tracking.metrics(self._result)

    def log_to_mlflow(self, prefix: str = "") -> str:
        """Log `metrics()`, the settings and the report to the active run, or to a new one. Returns that run's id."""
        tracking.require_mlflow()
        with naming_changed_input(), naming_replaced_result():
            return tracking.log_to_mlflow(self._result, destination.rendered(self._result, []), prefix)

    def plot(
        self,
        kind: Literal["roc", "precision_recall", "log_roc", "gains", "calibration", "trend"] = "roc",
        *,
        ax: "Axes | None" = None,
        over: str | None = None,
    ) -> "CurveDisplay":
        """Draw with matplotlib. A trend runs along the tag or group `over`, by default the one that is a date."""
        require("matplotlib", extra="plot")
        from spark_roc._report.plot import plot

        with naming_replaced_result():
            return plot(self._result, kind, ax, over)

    def _opened(self, reference: object) -> Result:
        if isinstance(reference, Evaluation):
            return reference._result
        return read_result(self.summary.sparkSession, reference)

    def _against(self, reference: object) -> Result:
        return self._result if reference is None else with_drift(self._result, self._opened(reference))

    def __repr__(self) -> str:
        with naming_changed_input(), naming_replaced_result():
            return text.as_text(self._result)

    def _repr_html_(self) -> str:
        with naming_changed_input(), naming_replaced_result():
            return text.as_html(self._result)


def defined_figure(value: float | None, curve: Mapping[str, Any]) -> float:
    if value is None or math.isnan(value):
        raise SparkRocError(
            f"The AUC is undefined with one class only: there are {curve['positives']:g} positives and "
            f"{curve['negatives']:g} negatives. Check the label column, `positive` and any filter."
        )
    return float(value)
