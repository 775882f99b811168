"""Every figure of one curve, from its definition in plain NumPy. It shares no code with spark-roc."""

from statistics import NormalDist

import numpy as np
import pandas as pd

TOLERANCE = 1e-9
WIDEST_BOUNDS = 1e-4


def expect(found: object, expected: object, relative: float = 0) -> None:
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=relative, atol=TOLERANCE)


def expect_bounded(summary: pd.Series, truth: float, is_exact: bool, tolerance: float = TOLERANCE) -> None:
    """The bounds hold the truth and the reported AUC, and are as narrow as the method promises."""
    low, high = summary["auc_lower_bound"], summary["auc_upper_bound"]
    assert low <= summary["auc"] <= high <= low + (0 if is_exact else WIDEST_BOUNDS), summary
    assert low - tolerance <= truth <= high + tolerance, (summary, truth)


class Class:
    """The rows of one class, by rising score."""

    def __init__(self, rows: pd.DataFrame, score: str = "score") -> None:
        scores = rows[score].to_numpy()
        order = np.argsort(scores) if "weight" in rows else None
        self.scores = np.sort(scores) if order is None else scores[order]
        self.weights = np.ones(1) if order is None else rows["weight"].to_numpy()[order]
        self._below = None if order is None else np.append(0, np.cumsum(self.weights))
        self.total = len(scores) if self._below is None else self._below[-1]

    def share_below(self, scores: np.ndarray, side: str = "left") -> np.ndarray:
        rows = np.searchsorted(self.scores, scores, side)
        return (rows if self._below is None else self._below[rows]) / self.total

    def placements(self, scores: np.ndarray) -> np.ndarray:
        return (self.share_below(scores) + self.share_below(scores, "right")) / 2

    def mean(self, values: np.ndarray) -> float:
        return float(np.sum(values * self.weights) / self.total)

    def variance_of_mean(self, values: np.ndarray) -> float:
        """Weights count as sampling weights."""
        rows = len(values)
        return float(np.sum((self.weights * (values - self.mean(values))) ** 2) / self.total**2 * rows / (rows - 1))


class Truth:
    def __init__(self, rows: pd.DataFrame) -> None:
        self.pos, self.neg = pos, neg = Class(rows[rows["label"] == 1]), Class(rows[rows["label"] == 0])
        wins, losses = neg.placements(pos.scores), pos.placements(neg.scores)
        self.auc, error = pos.mean(wins), np.sqrt(pos.variance_of_mean(wins) + neg.variance_of_mean(losses))
        del wins, losses
        tp, fp = ((1 - each.share_below(pos.scores)) * each.total for each in (pos, neg))
        gaps = (pos.share_below(pos.scores, side) - neg.share_below(pos.scores, side) for side in ("left", "right"))
        margin = NormalDist().inv_cdf(0.975) * error
        self.counts = {"rows": len(rows), "rows_dropped": 0, "positives": pos.total, "negatives": neg.total}
        self.figures = {
            "auc": self.auc,
            "gini": 2 * self.auc - 1,
            "auc_se": error,
            "auc_ci_low": max(self.auc - margin, 0),
            "auc_ci_high": min(self.auc + margin, 1),
            "ks": max(np.abs(gap).max() for gap in gaps),
            "average_precision": pos.mean(tp / (tp + fp)),
        }

    def check_summary(self, summary: pd.Series) -> None:
        is_exact = summary["method"] == "exact"
        expect(summary[list(self.counts)].astype(float), list(self.counts.values()), relative=1e-11)
        expect_bounded(summary, self.auc, is_exact)
        found, tolerance = summary[list(self.figures)].astype(float), TOLERANCE if is_exact else WIDEST_BOUNDS
        np.testing.assert_allclose(found, list(self.figures.values()), rtol=0, atol=tolerance)

    def check_points(self, points: pd.DataFrame) -> None:
        for own, rate, count in ((self.pos, "tpr", "tp"), (self.neg, "fpr", "fp")):
            expect(points[rate], 1 - own.share_below(points["threshold"].to_numpy()))
            expect(points[count] / own.total, points[rate])

    def partial_auc(self, max_fpr: float) -> float:
        """For distinct, unweighted scores: each negative up to the cut adds a strip as high as the TPR there."""
        widths = np.clip(max_fpr * self.neg.total - np.arange(self.neg.total), 0, 1) / self.neg.total
        return float(np.sum(widths * (1 - self.pos.share_below(self.neg.scores)[::-1])))


def paired_test(rows: pd.DataFrame) -> dict[str, float]:
    """Of `challenger` against `score`."""
    positives, negatives = rows[rows["label"] == 1], rows[rows["label"] == 0]

    def placements(own: pd.DataFrame, rivals: pd.DataFrame, score: str) -> np.ndarray:
        order, found = np.argsort(own[score].to_numpy()), np.empty(len(own))
        found[order] = Class(rivals, score).placements(own[score].to_numpy()[order])
        return found

    shifts = [
        placements(*sides, "challenger") - placements(*sides, "score")
        for sides in ((positives, negatives), (negatives, positives))
    ]
    return {"difference": shifts[0].mean(), "difference_se": np.sqrt(sum(s.var(ddof=1) / len(s) for s in shifts))}


def cluster_error(rows: pd.DataFrame) -> float:
    """Of the AUC, with `group` as the cluster."""
    sides = [rows[rows["label"] == label] for label in (1, 0)]
    influences = []
    for own, rivals, sign in ((*sides, 1), (*sides[::-1], -1)):
        own = own.sort_values("score")
        placements = Class(rivals).placements(own["score"].to_numpy())
        influences.append(pd.Series(sign * (placements - placements.mean()) / len(own), own["group"]))
    totals = pd.concat(influences).groupby(level=0).sum()
    return float(np.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1)))


def probability_figures(rows: pd.DataFrame) -> dict[str, float]:
    """For distinct scores inside 0 to 1, whose count ten divides."""
    label, score = rows["label"].to_numpy(), rows["score"].to_numpy()
    return {
        "log_loss": -np.log(np.where(label, score, 1 - score)).mean(),
        "brier": np.mean((score - label) ** 2),
        "calibration_ratio": score.mean() / label.mean(),
        "ece": np.abs((score - label)[np.argsort(score)].reshape(10, -1).mean(axis=1)).mean(),
    }
