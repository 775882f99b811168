"""The object that users get back."""

import math
from typing import TYPE_CHECKING, Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_roc._config.messages import SparkRocError, require
from spark_roc._config.options import Folder
from spark_roc._engines.outcome import explain_changed_input
from spark_roc._engines.tables import to_internal_names
from spark_roc._report import text, tracking
from spark_roc._report.page import check_report_path, render_page
from spark_roc._results.drift import add_drift
from spark_roc._results.faults import explain_bad_files, explain_replaced_result, explain_unwritable
from spark_roc._results.gaps import add_gaps
from spark_roc._results.gates import Gates, enforce_gates
from spark_roc._results.load import read_result
from spark_roc._results.result import Result
from spark_roc._results.store import Output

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
    def metric_comparison(self) -> DataFrame:
        """Of `compare`: every figure of each challenger against the baseline's, with paired tests."""
        return self._result.table("metric_comparison")

    @property
    def gaps(self) -> DataFrame:
        """Where there are groups and pooled rows: every figure of each group against the pooled one."""
        return add_gaps(self._result).table("gaps")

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
        if settings.groups and not settings.overall:
            raise SparkRocError("There is one AUC for each group: read them from `summary`, or pass overall=True.")
        with explain_changed_input(), explain_replaced_result():
            table = to_internal_names(self.averages if settings.classes else self.summary, settings)
            rows = table.where(F.col("is_overall") == settings.overall).collect()
        if not settings.classes:
            (row,) = rows
            return require_defined(row["auc"], row["positives"], row["negatives"])
        (value,) = (row["auc"] for row in rows if row["average"] == settings.average[0])
        if value is None:
            raise SparkRocError("The AUC is undefined: no class has both rows of its own and others. Check any filter.")
        return float(value)

    def write(self, path: Folder, overwrite: bool = False) -> None:
        """Write the tables as Parquet folders under `path`. A complete result there is replaced only on request."""
        result = self._result
        with explain_bad_files(), explain_replaced_result(), explain_unwritable(f"The output {path}"):
            inputs = (file for table in result.inputs for file in table.inputFiles())
            Output(self.summary.sparkSession, path, overwrite, inputs, result.run.sources).write(result)

    def against(self, reference: "Evaluation | Folder") -> DataFrame:
        """The table `drift`: each curve's AUC and scores against those of an earlier result."""
        return add_drift(self._result, self._open_reference(reference)).tables["drift"]

    def check(
        self,
        *,
        min_auc: float | None = None,
        min_positives: float = 0,
        max_dropped: float | None = None,
        require_better: bool = False,
        reference: "Evaluation | Folder | None" = None,
        max_drop: float | None = None,
        max_psi: float | None = None,
    ) -> None:
        """Raise GateError, naming what failed, unless the result passes every gate that is given.

        Args:
            min_auc: Every judged AUC must reach this.
            min_positives: Do not judge groups with fewer positives.
            max_dropped: At most this share of rows may be dropped.
            require_better: Each challenger must be significantly better.
            reference: An earlier result, or its folder, to stand against.
            max_drop: No AUC may lie further below the reference's, unless that is within the noise.
            max_psi: No psi against the reference may pass this.
        """
        gates = Gates.pick(locals())
        if not gates.are_set:
            raise SparkRocError(
                "There is nothing to check: give min_auc, max_dropped, require_better, max_drop or max_psi."
            )
        with explain_replaced_result():
            enforce_gates(gates.judge(self._add_reference(gates.reference)))

    def report(
        self,
        path: Folder,
        *,
        min_auc: float | None = None,
        min_positives: float = 0,
        max_dropped: float | None = None,
        require_better: bool = False,
        reference: "Evaluation | Folder | None" = None,
        max_drop: float | None = None,
        max_psi: float | None = None,
    ) -> None:
        """Write the HTML page. It shows the drift and the gates, but raises for none.

        Args:
            path: A local or /Volumes path that ends in .html.
            min_auc, min_positives, max_dropped, require_better, reference, max_drop, max_psi: As in `check`.
        """
        judged, page = Gates.pick(locals()), check_report_path(path)
        with explain_replaced_result():
            result = self._add_reference(judged.reference)
            page.write_text(render_page(result, judged.judge(result)), encoding="utf-8")

    def metrics(self) -> dict[str, float]:
        """The ungrouped or pooled figures, under flat names such as "auc" and "youden.tpr"."""
        with explain_changed_input(), explain_replaced_result():
            return tracking.collect_metrics(self._result)

    def log_to_mlflow(self, prefix: str = "") -> str:
        """Log `metrics()`, the settings and the report to the active run, or to a new one. Returns that run's id."""
        tracking.require_mlflow()
        tracking.check_prefix(prefix)
        with explain_changed_input(), explain_replaced_result():
            return tracking.log_to_mlflow(self._result, render_page(self._result, []), prefix)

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

        with explain_replaced_result():
            return plot(self._result, kind, ax, over)

    def _open_reference(self, reference: object) -> Result:
        if isinstance(reference, Evaluation):
            return reference._result
        return read_result(self.summary.sparkSession, reference)

    def _add_reference(self, reference: object) -> Result:
        return self._result if reference is None else add_drift(self._result, self._open_reference(reference))

    def __repr__(self) -> str:
        with explain_changed_input(), explain_replaced_result():
            return text.format_text(self._result)

    def _repr_html_(self) -> str:
        with explain_changed_input(), explain_replaced_result():
            return text.format_html(self._result)


def require_defined(value: float | None, positives: float, negatives: float) -> float:
    if value is None or math.isnan(value):
        raise SparkRocError(
            f"The AUC is undefined with one class only: there are {positives:g} positives and "
            f"{negatives:g} negatives. Check the label column, `positive` and any filter."
        )
    return float(value)
