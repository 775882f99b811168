"""MLlib's areaUnderPR: straight lines between the points of precision and recall, starting level with the first."""

from spark_roc._metrics.metric import Metric, is_defined
from spark_roc._metrics.sweep import DRIFT, Ops, Sums, Sweep, Terms
from spark_roc._model.settings import Settings


def _terms(at: Sweep, settings: Settings) -> Terms:
    tp = at.tp - at.pos
    flagged = tp + (at.fp - at.neg)
    is_first = flagged <= ((at.tp + at.fp) * DRIFT if settings.weighted else 0.0)
    before = at.ops.where(is_first, at.precision, at.ops.ratio(tp, flagged))
    return {"pr_sum": at.pos * (at.precision + before)}


def _finish(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    area = ops.share(ops.divide(curve["pr_sum"], curve["positives"] * 2))
    return {"pr_area": ops.where(is_defined(curve), area, None)}


PR_AREA = Metric(_terms, {"pr_sum": "sum"}, _finish)
