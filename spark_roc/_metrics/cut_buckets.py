"""The rows in buckets that a given threshold or edge cuts. Nobody can say on which side of it they lie."""

from spark_roc._metrics.metric import Metric
from spark_roc._metrics.sweep import Sweep, Terms, cuts_above
from spark_roc._model.settings import Settings


def may_cut_buckets(settings: Settings) -> bool:
    return settings.method == "bucket" and bool(settings.edges or settings.thresholds)


def _terms(at: Sweep, settings: Settings) -> Terms:
    assert at.buckets is not None
    cuts = [*settings.cuts, *settings.thresholds]
    low, high = (cuts_above(at, at.buckets[end], cuts, settings.directions) for end in ("lowest", "highest"))
    return {"rows_in_doubt": at.ops.where(low != high, at.buckets["rows"], 0.0)}


CUT_BUCKETS = Metric(_terms, {"rows_in_doubt": "sum"}, lambda ops, curve, settings: {})
