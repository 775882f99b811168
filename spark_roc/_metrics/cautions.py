"""Warnings that save people from a wrong conclusion."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spark_roc._config.messages import CutBucketError, describe_values
from spark_roc._config.settings import Settings, Target
from spark_roc._metrics.auc import AUC
from spark_roc._metrics.buckets import MAX_SHARE_IN_DOUBT, may_cut_buckets
from spark_roc._metrics.clusters import FEW_CLUSTERS
from spark_roc._metrics.sweep import Merges, Ops, Sums, Terms, is_defined

WIDE_BOUNDS = 0.001
FEW_ROWS = 50

# Over all the curves of a score.
CAUTIONS: Merges = {
    **dict.fromkeys(("curves", "reversed", "lean", "small", "tied", "undefined", "few_clusters"), "sum"),
    **dict.fromkeys(("most_thresholds", "width", "most_low", "most_high", "most_in_doubt", "share_in_doubt"), "max"),
    **dict.fromkeys(("least_low", "least_high"), "min"),
}


def compute_caution_terms(ops: Ops, curve: Sums, settings: Settings) -> Terms:
    measured = AUC.finish(ops, curve, settings)
    sizes = ("pos_rows", "neg_rows") if settings.is_sampling else ("positives", "negatives")
    has_two_scores = (curve["thresholds"] == 2) & (curve["unsure_pairs"] == 0)
    low, high = (ops.where(has_two_scores, curve[end], None) for end in ("lowest", "highest"))
    may_cut = may_cut_buckets(settings)
    is_reversed = ops.count(measured["verdict"] == "worse_than_random")
    return {
        "curves": 1.0,
        "reversed": is_reversed,
        # Above 0 if most rows lie in reversed curves. A few small groups are reversed by chance.
        "lean": ops.where(is_defined(curve), (is_reversed * 2.0 - 1.0) * curve["rows"], 0.0),
        "tied": ops.count(curve["thresholds"] < curve["rows"]),
        "small": ops.count(is_defined(curve) & (ops.least(*(curve[size] for size in sizes)) < FEW_ROWS)),
        "undefined": ops.count(~is_defined(curve)),
        "most_in_doubt": curve["rows_in_doubt"] if may_cut else 0.0,
        "share_in_doubt": curve["share_in_doubt"] if may_cut else 0.0,
        "most_thresholds": curve["thresholds"],
        "width": measured["auc_upper_bound"] - measured["auc_lower_bound"],
        **{"least_low": low, "most_low": low, "least_high": high, "most_high": high},
    }


def list_class_cautions(stats: Sequence[Mapping[str, Any]], settings: Settings) -> Iterator[str]:
    targets = (target for target, found in zip(settings.targets, stats, strict=True) if found["undefined"])
    if settings.classes and (lacking := dict.fromkeys(settings.classes[each.class_position] for each in targets)):
        yield (
            f"These classes have no rows, or all of them{', in some group' * bool(settings.group_by)}: "
            f'{describe_values(lacking)}. They have no AUC there, and are left out of every average but "micro".'
        )


def list_cautions(target: Target, found: Mapping[str, Any], settings: Settings, has_interval: bool) -> Iterator[str]:
    of_class = f" for the class {settings.classes[target.class_position]!r}" if settings.classes else ""
    name = f"{target.column!r}{of_class}"

    def where(count: float) -> str:
        return f" in {count:,.0f} of {found['curves']:,.0f} results" if found["curves"] > 1 else ""

    if found["most_thresholds"] == 2 and all(found[f"least_{end}"] == found[f"most_{end}"] for end in ("low", "high")):
        yield (
            f"The score {name} has only two distinct values, so it probably holds hard predictions. "
            "Its AUC understates the model: give the probability or the raw score instead."
        )
    if found["lean"] > 0:
        yield (
            f"The AUC of {name} is below 0.5{where(found['reversed'])}: the reversed score gives 1 - AUC. Check "
            f"{'the order of `classes`' if settings.classes else '`positive`'}, and name the column in "
            "lower_is_positive if low scores mean positive."
        )
    if found["width"] > WIDE_BOUNDS:
        yield (
            f"The bucket bounds on the AUC of {name} are up to {found['width']:.2g} apart, because different "
            'scores share buckets. Use method="exact" for the exact figure.'
        )
    if found["share_in_doubt"] > MAX_SHARE_IN_DOUBT:
        raise CutBucketError(
            f"A threshold or edge cuts a stored bucket of {name}, which leaves up to {found['share_in_doubt']:.1%} of "
            "what it flags in doubt. Evaluate the results with it, or give the merge other `at` and `bands`."
        )
    if found["most_in_doubt"]:
        yield (
            f"A new threshold or edge cuts a bucket of {name}, so {found['most_in_doubt']:,.0f} rows are in doubt"
            f"{' in the worst result' * (found['curves'] > 1)}. They count as not flagged by it. "
            "For exact counts, evaluate the results with it."
        )
    if found.get("few_clusters"):
        yield (
            f"The interval for {name} rests on fewer than {FEW_CLUSTERS} clusters{where(found['few_clusters'])}, "
            "so read it as a rough one."
        )
    if found["small"] and has_interval:
        yield (
            f"The interval for {name} rests on fewer than {FEW_ROWS} rows of a class{where(found['small'])}, "
            "so read it as a rough one."
        )
