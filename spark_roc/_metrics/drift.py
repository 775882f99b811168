"""The table `drift`: a curve against its reference, as two independent samples."""

from spark_roc._metrics.comparison import difference_columns
from spark_roc._metrics.sweep import Ops, Sums, Terms, Values
from spark_roc._model.settings import Settings

PSI_BANDS = 10
_EMPTY_SHARE = 0.0001


def drift_columns(ops: Ops, pair: Sums, settings: Settings) -> Terms:
    difference = pair["auc"] - pair["reference_auc"]
    error = ops.sqrt(pair["auc_se"] * pair["auc_se"] + pair["reference_auc_se"] * pair["reference_auc_se"])
    kept = {name: pair[name] for name in ("auc", "reference_auc", "psi")}
    return kept | {"difference": difference} | difference_columns(ops, difference, error, settings)


def psi_term(ops: Ops, share: Values, reference_share: Values) -> Values:
    """One band's part of the population stability index."""
    now, then = (ops.where(own > 0, own, _EMPTY_SHARE) for own in (share, reference_share))
    return (now - then) * ops.log(now / then)
