"""The rows in buckets that a new threshold or edge cuts. Nobody can say on which side of it they lie."""

from spark_roc._metrics.metric import Metric
from spark_roc._metrics.sweep import Sweep, Terms, cuts_above
from spark_roc._model.settings import Settings

MAX_SHARE_IN_DOUBT = 0.01


def may_cut_buckets(settings: Settings) -> bool:
    """Only in a merge, which may be given thresholds and edges that its results were not counted at."""
    return not set(settings.with_bucket_cuts().bucket_cuts) <= set(settings.bucket_cuts)


def _terms(at: Sweep, settings: Settings) -> Terms:
    assert at.buckets is not None
    cuts, weight = [*settings.cuts, *settings.thresholds], at.pos + at.neg
    low, high = (cuts_above(at, at.buckets[end], cuts, settings.directions) for end in ("lowest", "highest"))
    in_doubt = {"rows_in_doubt": at.buckets["rows"], "share_in_doubt": weight / (at.tp + at.fp)}
    return {name: at.ops.where(low != high, value, 0.0) for name, value in in_doubt.items()}


CUT_BUCKETS = Metric(_terms, {"rows_in_doubt": "sum", "share_in_doubt": "max"}, lambda ops, curve, settings: {})
