"""The areas under precision and recall.

Average precision is the mean, over the positives, of the precision at each one's score. MLlib's areaUnderPR draws
straight lines between the points, and starts level with the first.
"""

from spark_roc._config.settings import Settings
from spark_roc._metrics.terms import DRIFT, Metric, Ops, Sums, Sweep, Terms, is_defined


def _finish_average_precision(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    mean = ops.clip_share(ops.divide(curve["precision_sum"], curve["positives"]))
    return {"average_precision": ops.where(is_defined(curve), mean, None)}


AVERAGE_PRECISION = Metric(
    terms=lambda at, settings: {"precision_sum": at.pos * at.precision},
    merges={"precision_sum": "sum"},
    finish=_finish_average_precision,
)


def _compute_pr_terms(at: Sweep, settings: Settings) -> Terms:
    tp = at.tp - at.pos
    flagged = tp + (at.fp - at.neg)
    is_first = flagged <= ((at.tp + at.fp) * DRIFT if settings.weighted else 0.0)
    before = at.ops.where(is_first, at.precision, at.ops.ratio(tp, flagged))
    return {"pr_sum": at.pos * (at.precision + before)}


def _finish_pr_area(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    area = ops.clip_share(ops.divide(curve["pr_sum"], curve["positives"] * 2))
    return {"pr_area": ops.where(is_defined(curve), area, None)}


PR_AREA = Metric(_compute_pr_terms, {"pr_sum": "sum"}, _finish_pr_area)
