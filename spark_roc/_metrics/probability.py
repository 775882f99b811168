"""How far the scores can be believed as probabilities. These are sums over rows, so buckets keep them exactly."""

from spark_roc._metrics.metric import Metric, is_defined
from spark_roc._metrics.sweep import Merges, Ops, Sums, Sweep, Terms, Values
from spark_roc._model.settings import Settings

_CLIP = 2.0**-52  # scikit-learn's, for doubles

PROBABILITY_SUMS: Merges = dict.fromkeys(("score_sum", "log_loss_sum", "squared_error_sum"), "sum")


def probability_sums(ops: Ops, score: Values, pos: Values, neg: Values) -> Terms:
    score = _or_zero(ops, score)
    miss = 1 - score
    return {
        "score_sum": _weighed(score, pos, neg),
        "log_loss_sum": _log_loss(ops, ops.least(ops.greatest(score, _CLIP), 1 - _CLIP), pos, neg),
        "squared_error_sum": pos * (miss * miss) + neg * (score * score),
    }


def score_sum(at: Sweep) -> Values:
    return _weighed(_or_zero(at.ops, at.score), at.pos, at.neg) if at.buckets is None else at.buckets["score_sum"]


def _or_zero(ops: Ops, score: Values) -> Values:
    """Rows without weight have no score."""
    return ops.where(score >= 0, score, 0.0)


def _weighed(score: Values, pos: Values, neg: Values) -> Values:
    return (pos + neg) * score


def _log_loss(ops: Ops, chance: Values, pos: Values, neg: Values) -> Values:
    return -(pos * ops.log(chance) + neg * ops.log1p(-chance))


def _terms(at: Sweep, settings: Settings) -> Terms:
    if at.buckets is None:
        return probability_sums(at.ops, at.score, at.pos, at.neg)
    return {name: at.buckets[name] for name in PROBABILITY_SUMS}


def _finish(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    positives, negatives = curve["positives"], curve["negatives"]
    weight = positives + negatives
    of_the_base_rate = _log_loss(ops, ops.divide(positives, weight), positives, negatives)
    return {
        "log_loss": ops.divide(curve["log_loss_sum"], weight),
        "brier": ops.divide(curve["squared_error_sum"], weight),
        "normalized_entropy": ops.where(is_defined(curve), ops.divide(curve["log_loss_sum"], of_the_base_rate), None),
        "calibration_ratio": ops.divide(curve["score_sum"], positives),
    }


PROBABILITY = Metric(_terms, PROBABILITY_SUMS, _finish)
