"""The table `averages`: a model's figures over its classes."""

from spark_roc._metrics.metric import is_defined
from spark_roc._metrics.sweep import Ops, Sums, Terms

_FIGURES = ("auc", "average_precision")


def class_terms(ops: Ops, summary: Sums) -> Terms:
    """From a class's row of `summary`. They add up by model."""
    counts = is_defined(summary)
    terms: Terms = {"classes": 1.0, "classes_undefined": ops.count(~counts)}
    for average, weight in (("macro", 1.0), ("weighted", summary["positives"])):
        terms[f"{average}_weight"] = ops.where(counts, weight, 0.0)
        terms |= {f"{average}_{name}": ops.where(counts, summary[name] * weight, 0.0) for name in _FIGURES}
    return terms


def average_columns(ops: Ops, model: Sums, average: str) -> Terms:
    """The averages that pool rows, not figures, come from the engine as they are."""
    columns = {"average": average, "classes": model["classes"], "classes_undefined": model["classes_undefined"]}
    if average in ("micro", "ovo"):
        return columns | {name: model[f"{average}_{name}"] for name in _FIGURES[: 1 if average == "ovo" else None]}
    return columns | {name: ops.divide(model[f"{average}_{name}"], model[f"{average}_weight"]) for name in _FIGURES}
