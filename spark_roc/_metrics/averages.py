"""Means of AUCs: over a model's classes in `averages`, and over the values of `within` in `group_auc`."""

from spark_roc._metrics.auc import compute_auc
from spark_roc._metrics.terms import Merge, Merges, Ops, Sums, Terms, is_defined

_FIGURES = ("auc", "average_precision")


def compute_class_terms(ops: Ops, summary: Sums) -> Terms:
    """From a class's row of `summary`. They add up by model."""
    counts = is_defined(summary)
    terms: Terms = {"classes": 1.0, "classes_undefined": ops.count(~counts)}
    for average, weight in (("macro", 1.0), ("weighted", summary["positives"])):
        terms[f"{average}_weight"] = ops.where(counts, weight, 0.0)
        terms |= {f"{average}_{name}": ops.where(counts, summary[name] * weight, 0.0) for name in _FIGURES}
    return terms


def compute_average_columns(ops: Ops, model: Sums, average: str) -> Terms:
    """The averages that pool rows, not figures, come from the engine as they are."""
    columns = {"average": average, "classes": model["classes"], "classes_undefined": model["classes_undefined"]}
    if average in ("micro", "ovo"):
        return columns | {name: model[f"{average}_{name}"] for name in _FIGURES[: 1 if average == "ovo" else None]}
    return columns | {name: ops.divide(model[f"{average}_{name}"], model[f"{average}_weight"]) for name in _FIGURES}


_MEANS = ("auc_mean", "auc_by_weight", "auc_by_positives")

MEMBER_SUMS: Merges = dict.fromkeys(
    ("groups", "groups_undefined", *_MEANS, *(f"{n}_weight" for n in _MEANS)), Merge.SUM
)


def compute_member_terms(ops: Ops, member: Sums) -> Terms:
    value, has_rows = compute_auc(ops, member["wins"], member["losses"]), member["rows"] > 0
    has_auc = member["wins"] + member["losses"] > 0
    terms = {"groups": ops.count(has_rows), "groups_undefined": ops.count(has_rows & ~has_auc)}
    weights = (1.0, member["positives"] + member["negatives"], member["positives"])
    for name, weight in zip(_MEANS, weights, strict=True):
        terms |= {name: ops.where(has_auc, value * weight, 0.0), f"{name}_weight": ops.where(has_auc, weight, 0.0)}
    return terms


def compute_group_auc_columns(ops: Ops, sums: Sums) -> Terms:
    means = {name: ops.divide(sums[name], sums[f"{name}_weight"]) for name in _MEANS}
    return {"groups": sums["groups"], "groups_undefined": sums["groups_undefined"], **means}
