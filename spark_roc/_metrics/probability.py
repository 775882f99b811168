"""How far the scores can be believed as probabilities. These are sums over rows, so buckets keep them exactly."""

from spark_roc._config.settings import Settings
from spark_roc._metrics.terms import Merge, Merges, Metric, Ops, Sums, Sweep, Terms, Values, is_defined

_CLIP = 2.0**-52  # scikit-learn's, for doubles

PROBABILITY_SUMS: Merges = dict.fromkeys(("score_sum", "log_loss_sum", "squared_error_sum"), Merge.SUM)


def compute_probability_sums(ops: Ops, score: Values, pos: Values, neg: Values) -> Terms:
    score = _fill_missing(ops, score)
    miss = 1 - score
    return {
        "score_sum": _weigh_score(score, pos, neg),
        "log_loss_sum": _compute_log_loss(ops, ops.least(ops.greatest(score, _CLIP), 1 - _CLIP), pos, neg),
        "squared_error_sum": pos * (miss * miss) + neg * (score * score),
    }


def sum_scores(at: Sweep) -> Values:
    return (
        _weigh_score(_fill_missing(at.ops, at.score), at.pos, at.neg) if at.buckets is None else at.buckets["score_sum"]
    )


def _fill_missing(ops: Ops, score: Values) -> Values:
    """Rows without weight have no score."""
    return ops.where(score >= 0, score, 0.0)


def _weigh_score(score: Values, pos: Values, neg: Values) -> Values:
    return (pos + neg) * score


def _compute_log_loss(ops: Ops, chance: Values, pos: Values, neg: Values) -> Values:
    return -(pos * ops.log(chance) + neg * ops.log1p(-chance))


def _compute_terms(at: Sweep, settings: Settings) -> Terms:
    if at.buckets is None:
        return compute_probability_sums(at.ops, at.score, at.pos, at.neg)
    return {name: at.buckets[name] for name in PROBABILITY_SUMS}


def _finish_figures(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    positives, negatives = curve["positives"], curve["negatives"]
    weight = positives + negatives
    of_the_base_rate = _compute_log_loss(ops, ops.divide(positives, weight), positives, negatives)
    return {
        "log_loss": ops.divide(curve["log_loss_sum"], weight),
        "brier": ops.divide(curve["squared_error_sum"], weight),
        "normalized_entropy": ops.where(is_defined(curve), ops.divide(curve["log_loss_sum"], of_the_base_rate), None),
        "calibration_ratio": ops.divide(curve["score_sum"], positives),
    }


PROBABILITY = Metric(_compute_terms, PROBABILITY_SUMS, _finish_figures)
