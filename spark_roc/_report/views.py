"""The views of a curve and of its bands, as numbers and words, for `plot` and for the page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spark_roc._model.settings import Settings
from spark_roc._model.texts import shortened
from spark_roc._report import wording
from spark_roc._report.extract import Curve


@dataclass(frozen=True)
class View:
    title: str
    x: str
    y: str
    x_title: str
    y_title: str
    is_log: bool = False

    @property
    def is_roc(self) -> bool:
        return self.x == "fpr"

    def points(self, curve: Curve) -> pd.DataFrame:
        """Those that have a place on these axes."""
        placed = curve.points[curve.points[self.y].notna()]
        return placed[placed[self.x] > 0] if self.is_log else placed

    def legend(self, curve: Curve, settings: Settings) -> str:
        summary = curve.summary
        figure = (
            wording.auc_with_interval(summary, settings)
            if self.is_roc
            else f"AP {wording.share(summary['average_precision'], 3)}"
        )
        return f"{shortened(summary['name'], wording.LONGEST_LABEL)} ({figure})"

    def chance(self, curves: list[Curve]) -> tuple[list[float], list[float]]:
        """What a random score draws. Its precision is the share of positives, so the curves must agree on that."""
        if self.is_log:
            rates = np.geomspace(min(0.1, *(self.points(curve)["fpr"].min() for curve in curves)), 1, 60).tolist()
            return rates, rates
        if self.is_roc:
            return [0, 1], [0, 1]
        shares = {round(curve.points["precision"].iloc[-1], 9) for curve in curves}
        return ([0, 1], [shares.pop()] * 2) if len(shares) == 1 else ([], [])


_TPR = "True positive rate"
VIEWS = {
    "roc": View("ROC", "fpr", "tpr", "False positive rate", _TPR),
    "precision_recall": View("Precision and recall", "tpr", "precision", "Recall", "Precision"),
    "log_roc": View("ROC at few false positives", "fpr", "tpr", "False positive rate (log scale)", _TPR, is_log=True),
}
_FLAGGED = "Share of all rows flagged"
BAND_VIEWS = {
    "gains": View("Gains", "alert_rate", "tpr", _FLAGGED, "Share of the positives caught"),
    "lift": View("Lift", "alert_rate", "cumulative_lift", _FLAGGED, "Lift down to the band"),
    "calibration": View("Calibration", "mean_score", "positive_rate", "Mean score of the band", "Share of positives"),
}
