"""The table `comparison`: the paired DeLong test of a challenger against the baseline."""

import math

from spark_roc._metrics.auc import auc, pair_terms
from spark_roc._metrics.counts import SIDES, mass_names
from spark_roc._metrics.delong import MOMENTS, interval, moments, squared_errors, standard_error
from spark_roc._metrics.metric import per_pair
from spark_roc._metrics.sweep import DRIFT, Merges, Ops, Sums, Terms, Values
from spark_roc._model.settings import Settings

SHIFT_SUMS: Merges = {
    **MOMENTS,
    **dict.fromkeys(("pos_shift", "neg_shift", "pos_rows", "neg_rows"), "sum"),
    **dict.fromkeys(("wins", "losses", "baseline_wins", "baseline_losses"), "sum"),
    **dict.fromkeys(("positives", "negatives"), "max"),
}
_RIVALS = {"pos": "neg", "neg": "pos"}


def shift_terms(placed: Sums, settings: Settings) -> Terms:
    """From an observation's counts, and the weight of each class that outscores it under either score."""
    terms: Terms = {}
    for side, mass in zip(SIDES, mass_names(settings).values(), strict=True):
        shift = placed[f"{_RIVALS[side]}_above"] - placed[f"baseline_{_RIVALS[side]}_above"]
        terms |= {f"{side}_shift": placed[side] * shift, **moments(side, placed[mass], shift)}
    return terms


def curve_terms(placed: Sums) -> Terms:
    """The rest of SHIFT_SUMS, for an engine that does not have the two curves at hand."""
    terms = {name: placed[name] for name in ("positives", "negatives", "pos_rows", "neg_rows")}
    for score in ("", "baseline_"):
        pairs = pair_terms(placed["pos"], placed[f"{score}neg_above"], placed["negatives"])
        terms |= {f"{score}{name}": term for name, term in pairs.items()}
    return terms


def comparison_columns(ops: Ops, sums: Sums, settings: Settings) -> Terms:
    drift = DRIFT if settings.weighted else 0.0
    errors = {}
    for side, own, rivals in (("pos", "positives", "negatives"), ("neg", "negatives", "positives")):
        spread = squared_errors(ops, sums, side, ops.divide(sums[f"{side}_shift"], sums[own]))
        noise = sums[rivals] * drift
        errors[side] = ops.where(spread > sums[f"{side}_m0"] * noise * noise, spread, 0.0)
    # Not auc - baseline_auc: past 2^53 pairs, those round differently even for the same ranking.
    difference = per_pair(ops, sums, sums["neg_shift"])
    columns = {
        "baseline": settings.baseline,
        "auc": auc(ops, sums["wins"], sums["losses"]),
        "baseline_auc": auc(ops, sums["baseline_wins"], sums["baseline_losses"]),
        "difference": difference,
    }
    if not settings.has_variance or settings.cluster is not None:
        return columns
    return columns | difference_columns(ops, difference, standard_error(ops, sums, errors, settings), settings)


def difference_columns(ops: Ops, difference: Values, error: Values, settings: Settings) -> Terms:
    is_none = (error == 0) & (ops.abs(difference) <= (DRIFT if settings.weighted else 0.0))
    z = ops.where(is_none, 0.0, ops.where(error == 0, difference * math.inf, ops.divide(difference, error)))
    low, high = interval(ops.where(is_none, 0.0, difference), error, settings.confidence)
    p_value = ops.erfc(ops.abs(z) / math.sqrt(2))
    return {
        "difference_se": error,
        "difference_ci_low": low,
        "difference_ci_high": high,
        "z": z,
        "p_value": p_value,
    }
