"""The ROC curve's figures: the AUC, its part up to `max_fpr`, and KS, the widest gap between TPR and FPR.

The AUC is the share of pairs of a positive and a negative that the score puts in order, a tie counting half.
"""

from spark_roc._config.settings import Settings
from spark_roc._metrics.terms import Merge, Metric, Ops, Sums, Sweep, Terms, Values, divide_by_pairs


def compute_weight_above(through: Values, tied: Values) -> Values:
    """The weight that outscores a row, a tie counting half, given the weight at or above its score."""
    return through - tied * 0.5


def count_pairs(pos: Values, negatives_above: Values, negatives: Values) -> Terms:
    # Both are summed so that an AUC of 0 or 1 comes out exactly, whatever the weights.
    return {"wins": pos * (negatives - negatives_above), "losses": pos * negatives_above}


def compute_auc(ops: Ops, wins: Values, losses: Values, extra_wins: Values = 0.0) -> Values:
    return ops.divide(wins + extra_wins, wins + losses)


def count_unsure_pairs(ops: Ops, bucket: Sums) -> Values:
    """The pairs inside a bucket of several scores. Each counts as half a win, but may be a whole one, or none."""
    return ops.where(bucket["lowest"] < bucket["highest"], bucket["pos"] * bucket["neg"], 0.0)


def _compute_auc_terms(at: Sweep, settings: Settings) -> Terms:
    return count_pairs(at.pos, compute_weight_above(at.fp, at.neg), at.negatives)


def _finish_auc(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    pairs, doubt = (curve["wins"], curve["losses"]), curve["unsure_pairs"] / 2
    value = compute_auc(ops, *pairs)
    verdict = ops.where(value > 0.5, "better_than_random", ops.where(value < 0.5, "worse_than_random", "undefined"))
    verdict = ops.where(ops.abs(value - 0.5) <= (1e-12 if settings.weighted else 0.0), "random", verdict)
    return {
        "auc": value,
        "auc_lower_bound": ops.clip_share(compute_auc(ops, *pairs, -doubt)),
        "auc_upper_bound": ops.clip_share(compute_auc(ops, *pairs, doubt)),
        "gini": value * 2 - 1,
        "verdict": ops.where(value == 1, "perfect", verdict),
    }


AUC = Metric(_compute_auc_terms, {"wins": Merge.SUM, "losses": Merge.SUM, "unsure_pairs": Merge.SUM}, _finish_auc)


def _compute_partial_terms(at: Sweep, settings: Settings) -> Terms:
    """The part of each step's trapezoid that lies left of the cut."""
    cut = at.negatives * settings.max_fpr
    width = at.ops.least(at.ops.greatest(cut - (at.fp - at.neg), 0.0), at.neg)
    return {"partial_area": width * (at.tp - at.pos + at.pos * at.ops.ratio(width, at.neg) * 0.5)}


def _finish_partial_auc(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    assert settings.max_fpr is not None
    area = divide_by_pairs(ops, curve, curve["partial_area"])
    chance, best = settings.max_fpr**2 / 2, settings.max_fpr
    return {"partial_auc": area, "partial_auc_standardized": (1 + (area - chance) / (best - chance)) / 2}


PARTIAL_AUC = Metric(_compute_partial_terms, {"partial_area": Merge.SUM}, _finish_partial_auc)


KS = Metric(
    terms=lambda at, settings: {"separation": at.ops.abs(at.separation)},
    merges={"separation": Merge.MAX},
    finish=lambda ops, curve, settings: {"ks": divide_by_pairs(ops, curve, curve["separation"])},
)
