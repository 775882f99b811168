"""Wilson's intervals for the rates at a threshold."""

from spark_roc._metrics.delong import normal_quantile
from spark_roc._metrics.sweep import Point, Terms
from spark_roc._model.settings import Settings


def has_wilson(settings: Settings) -> bool:
    """Only where the counts are those of independent rows."""
    return settings.cluster is None and settings.counts_rows


def wilson_columns(at: Point, settings: Settings) -> Terms:
    if not has_wilson(settings):
        return {}
    ops, z, columns = at.ops, normal_quantile(settings.confidence), {}
    rates = {"tpr": (at.tp, at.positives), "fpr": (at.fp, at.negatives), "precision": (at.tp, at.tp + at.fp)}
    for name, (count, total) in rates.items():
        centre, margin = count + z * z / 2, ops.sqrt(ops.divide(count * (total - count), total) + z * z / 4) * z
        low, high = ((centre + side * margin) / (total + z * z) for side in (-1.0, 1.0))
        columns[f"{name}_ci_low"] = ops.where((count == 0) & (total > 0), 0.0, ops.share(low))
        columns[f"{name}_ci_high"] = ops.where((count == total) & (total > 0), 1.0, ops.share(high))
    return columns
