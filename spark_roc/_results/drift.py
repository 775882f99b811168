"""A result against a reference: which curves match, how far their scores have moved, and the table `drift`."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._config.keys import list_group_keys, list_own_keys, list_tag_keys
from spark_roc._config.messages import SparkRocError, describe_values, warn
from spark_roc._config.schema import order_columns
from spark_roc._config.settings import Settings
from spark_roc._engines.formulas import COLUMN, OPS
from spark_roc._engines.materialize import Materializer
from spark_roc._engines.outcome import Scratch
from spark_roc._engines.tables import to_internal_names, to_public_names
from spark_roc._metrics.bands import assign_equal_band
from spark_roc._metrics.buckets import NO_BUCKET
from spark_roc._metrics.comparison import PSI_BANDS, compute_drift_columns, compute_psi_term
from spark_roc._results.faults import explain_replaced_result
from spark_roc._results.likeness import describe_counting, list_group_types
from spark_roc._results.locate import build_tag_table
from spark_roc._results.result import Result
from spark_roc._rows.columns import match_keys, union_tables
from spark_roc._rows.labels import normalize_label


def require_comparable(settings: Settings, reference: Settings) -> None:
    if settings.groups or not reference.overall:
        for kind, ours, theirs in (
            ("groups", *([name.lower() for name in own.group_by] for own in (settings, reference))),
            ("slices", settings.slice_names, reference.slice_names),
        ):
            if not set(theirs) <= set(ours):
                raise SparkRocError(
                    f"The reference has the {kind} {describe_values(theirs)}, and the result "
                    f"{describe_values(ours) or 'none'}. Evaluate the reference without those that the result "
                    "lacks. Groups can also be pooled, with merge(group_by=...)."
                )
    shared = set(settings.score) & set(reference.score)
    if mirrored := sorted(shared & (set(settings.lower_is_positive) ^ set(reference.lower_is_positive))):
        raise SparkRocError(
            f"Only one of the result and the reference has lower_is_positive for {describe_values(mirrored)}. "
            "Evaluate both "
            "with the same, and negate the score of one if it points the other way."
        )
    if (
        len(
            positives := {normalize_label(each.positive) for each in (settings, reference) if each.positive is not None}
        )
        > 1
    ):
        raise SparkRocError(
            f"The result and the reference take different labels as positive: {describe_values(sorted(positives))}. "
            "Evaluate both with the same, or compute a label of 0 and 1 for one."
        )
    if bool(settings.classes) != bool(reference.classes):
        raise SparkRocError("Only one of the result and the reference has classes. Evaluate both with the same.")


@dataclass(frozen=True)
class Matching:
    """Both sides get the result's internal names, and the reference's columns a prefix before those."""

    settings: Settings
    groups: dict[str, T.DataType]  # the result's
    shared: dict[str, str]  # for each group that the reference is matched on: the result's key, and the reference's

    @classmethod
    def of(cls, result: Result, reference: Result) -> "Matching":
        settings, theirs = result.settings, reference.settings
        require_comparable(settings, theirs)
        keys = dict(zip(map(str.lower, settings.groups), list_group_keys(settings), strict=True))
        groups, shared = dict(zip(list_group_keys(settings), list_group_types(result), strict=True)), {}
        for name, their_key, kind in zip(
            theirs.groups, list_group_keys(theirs), list_group_types(reference), strict=True
        ):
            if (key := keys.get(name.lower())) is None:
                continue
            shared[key] = their_key
            # A result without rows may not know the types of its groups.
            if result.is_empty:
                groups[key] = kind
            elif not reference.is_empty and groups[key].simpleString() != kind.simpleString():
                if not all(isinstance(each, T.IntegralType) for each in (groups[key], kind)):
                    raise SparkRocError(
                        f"The group {name!r} has type {groups[key].simpleString()} in the result, and "
                        f"{kind.simpleString()} in the reference. Cast it to one type where they are evaluated."
                    )
                groups[key] = T.LongType()
        return cls(settings, groups, shared)

    @property
    def keys(self) -> list[str]:
        """Of a curve of the result."""
        return [*list_tag_keys(self.settings), *self.groups, *list_own_keys("drift", self.settings)]

    @property
    def matched(self) -> list[str]:
        """Those that the reference has too. One without groups serves the pooled curve like any other."""
        return [*self.shared, *list_own_keys("drift", self.settings)[0 if self.shared else 1 :]]

    @property
    def reference_keys(self) -> list[str]:
        return [f"reference_{key}" for key in self.matched]

    def select_result(self, part: Result, table: str, **columns: Column) -> DataFrame:
        """A table of the result, or of one of its parts, which may have fewer tags."""
        rows = to_internal_names(part.table(table), part.settings)
        has = dict(zip((tag.name for tag in part.settings.tags), list_tag_keys(part.settings), strict=True))
        tags = [F.col(has[tag.name]) if tag.name in has else F.lit(None).cast(tag.type) for tag in self.settings.tags]
        groups = [_cast_key(key, kind, part) for key, kind in self.groups.items()]
        values = [*tags, *groups, *map(F.col, list_own_keys(table, self.settings)), *columns.values()]
        return rows.select(*values).toDF(*self.keys, *columns)

    def select_reference(self, part: Result, table: str, **columns: Column) -> DataFrame:
        rows = to_internal_names(part.table(table), part.settings)
        if part.settings.groups and not self.shared:
            rows = rows.where("is_overall")
        groups = [_cast_key(their_key, self.groups[key], part) for key, their_key in self.shared.items()]
        values = [*groups, *map(F.col, self.matched[len(groups) :]), *columns.values()]
        return rows.select(*values).toDF(*self.reference_keys, *(f"reference_{name}" for name in columns))


def _cast_key(key: str, kind: T.DataType, part: Result) -> Column:
    return (F.lit(None) if part.is_empty else F.col(key)).cast(kind)


def compute_psi(part: Result, reference: Result, matching: Matching) -> DataFrame | None:
    """The keys and `psi`, for a part of the result against a part of the reference. None if they share no bands."""
    own, theirs = part.settings, reference.settings
    if part.is_empty or reference.is_empty:
        return None
    if own.edges and own.edges == theirs.edges:
        columns = {"band": F.col("band").cast("int"), "weight": _sum_classes()}
        rows, then = (
            matching.select_result(part, "bands", **columns),
            matching.select_reference(reference, "bands", **columns),
        )
        rows = rows.join(_list_bands(then, matching, F.lit(len(own.edges) + 1)), match_keys(matching.matched))
    elif (
        "buckets" in part.tables
        and "buckets" in reference.tables
        and len(_list_grids(part) | _list_grids(reference)) == 1
    ):
        columns = {"bucket": F.col("bucket_key"), "weight": _sum_classes(), "rows": F.col("rows")}
        columns |= {end: F.col(f"bucket_{end}") for end in ("lowest", "highest")}
        then = _add_cuts(matching.select_reference(reference, "buckets", **columns), matching)
        listed = _list_bands(
            then.withColumn("reference_band", _find_band("reference_bucket")), matching, F.size("cuts") + 1
        )
        rows = matching.select_result(part, "buckets", **columns).join(listed, match_keys(matching.matched))
        rows = rows.withColumn("band", _find_band("bucket"))
    else:
        return None
    return _sum_psi_terms(rows, matching)


def _sum_classes() -> Column:
    return F.col("positives") + F.col("negatives")


def _list_grids(result: Result) -> set[int]:
    return {run.grid_version for run in result.runs}


def _add_cuts(buckets: DataFrame, matching: Matching) -> DataFrame:
    """Adds `cuts`: the keys at which the reference's bands end. Those are its tenths, and both sides of a large tie."""
    keys, key, weight = matching.reference_keys, F.col("reference_bucket"), F.col("reference_weight")
    sums = F.sum(weight).alias("reference_weight"), F.sum("reference_rows").alias("rows")
    is_one_score = (F.min("reference_lowest") == F.max("reference_highest")).alias("is_one_score")
    whole = buckets.where(key != NO_BUCKET).groupBy(*keys, key).agg(*sums, is_one_score)
    curve = Window.partitionBy(*keys)
    total, through = F.sum(weight).over(curve), F.sum(weight).over(curve.orderBy(key.desc()))
    own, following = (assign_equal_band(OPS, before, total, PSI_BANDS) for before in (through - weight, through))
    # A tie may share its bucket. But if all scores crowd into one, nothing can be said of how they have moved.
    is_tie = (weight * PSI_BANDS > total) & (F.col("rows") > 1) & (F.col("is_one_score") | (weight < total))
    is_end = (own != following) & (key > F.min(key).over(curve))
    ends = whole.withColumn("ends", F.when(is_tie, F.array(key + 1, key)).when(is_end, F.array(key)))
    return ends.withColumn("cuts", F.array_distinct(F.flatten(F.collect_list("ends").over(curve))))


def _find_band(bucket: str) -> Column:
    return F.size(F.filter("cuts", lambda cut: cut > F.col(bucket))) + 1


def _list_bands(rows: DataFrame, matching: Matching, count: Column) -> DataFrame:
    """A row for each curve of the reference, with the `count` of its bands and their `weights`."""
    keys = [*matching.reference_keys, "count", *(["cuts"] if "cuts" in rows.columns else [])]
    bands = rows.withColumn("count", count).groupBy(*keys, "reference_band").agg(F.sum("reference_weight").alias("sum"))
    weights = F.map_from_entries(F.collect_list(F.struct("reference_band", "sum")))
    listed = bands.groupBy(*keys).agg(weights.alias("weights"), F.sum("sum").alias("reference_total"))
    dense = F.transform(F.sequence(F.lit(1), "count"), lambda band: F.try_element_at("weights", band))
    return listed.withColumn("weights", dense)


def _sum_psi_terms(rows: DataFrame, matching: Matching) -> DataFrame:
    keys = [*matching.keys, "weights", "reference_total"]
    bands = rows.groupBy(*keys, "band").agg(F.sum("weight").alias("weight"))
    own = F.map_from_entries(F.collect_list(F.struct("band", "weight")))
    curves = bands.groupBy(*keys).agg(own.alias("own"), F.sum("weight").alias("total"))

    def term(weight: Column, position: Column) -> Column:
        share = F.try_divide(F.try_element_at("own", position + 1), "total")
        return F.lit(compute_psi_term(OPS, share, F.try_divide(weight, "reference_total")))

    psi = F.aggregate(F.transform("weights", term), F.lit(0.0), lambda total, each: total + each)
    # One band holds everything on both sides, so its 0 would say nothing.
    is_known = (F.least("total", "reference_total") > 0) & (F.size("weights") > 1)
    return curves.select(*matching.keys, F.when(is_known, psi).alias("psi"))


def add_drift(result: Result, reference: Result, scratch: Scratch | None = None) -> Result:
    result.require_told_apart()
    matching = Matching.of(result, reference)
    _warn_of_differences(result, reference)
    with explain_replaced_result():
        require_each_curve_once(reference)
        materializer = Materializer(scratch)
        drift = materializer.materialize(_compute_drift(result, reference, matching))
    if materializer.is_collected(drift):
        drift = drift.sortWithinPartitions(*list_tag_keys(result.settings), F.desc("is_overall"), *matching.keys)
    tables = result.tables | {"drift": to_public_names("drift", drift, result.settings)}
    return replace(result, tables=tables, inputs=(*result.inputs, *reference.inputs), reference=reference.runs)


def require_each_curve_once(reference: Result) -> None:
    if len(reference.runs) > 1:
        own = Matching.of(reference, reference)
        if (
            not own.select_reference(reference, "summary")
            .groupBy(*own.reference_keys)
            .count()
            .where("count > 1")
            .isEmpty()
        ):
            raise SparkRocError(
                f"The reference is {len(reference.runs):,} results, and holds a curve twice. Give one of them, or "
                "merge them into one."
            )


def _compute_drift(result: Result, reference: Result, matching: Matching) -> DataFrame:
    settings, figures = result.settings, {name: F.col(name) for name in ("auc", "auc_se")}
    own = matching.select_result(result, "summary", **figures)
    tables = (compute_psi(part, theirs, matching) for part in result.parts for theirs in reference.parts)
    # Stacked rather than joined, which would need care for null keys.
    rows = union_tables(
        [own.withColumn("psi", F.lit(None).cast("double")), *(each for each in tables if each is not None)]
    )
    own = rows.groupBy(*matching.keys).agg(*(F.max(name).alias(name) for name in (*figures, "psi")))

    # A curve that only the reference has is missing from each run, and so gets a row under each run's tags.
    tags = list_tag_keys(settings)
    runs = (
        build_tag_table(own.sparkSession, {run.id: run.tags for run in result.runs}, "run_id").drop("run_id").distinct()
    )
    theirs = matching.select_reference(reference, "summary", **figures)
    theirs = theirs.crossJoin(runs.toDF(*(f"reference_{key}" for key in tags))) if tags else theirs
    both = [*tags, *matching.matched]
    keys = {key: F.coalesce(key, f"reference_{key}") if key in both else F.col(key) for key in matching.keys}
    keys["is_overall"] = F.coalesce(keys["is_overall"], F.lit(False))
    columns = keys | order_columns("drift", compute_drift_columns(OPS, COLUMN, settings))
    return own.join(theirs, match_keys(both), "full").select(*(value.alias(name) for name, value in columns.items()))


def _warn_of_differences(result: Result, reference: Result) -> None:
    own, theirs = result.settings, reference.settings
    shared = set(own.score) & set(theirs.score)
    if unmatched := [name for name in own.score if name not in shared]:
        warn(
            f"Curves match by their score column, and the reference has only {describe_values(theirs.score)}, so "
            "nothing stands "
            f"against {describe_values(unmatched)}. Give the scores one name, with an alias or --column."
        )
    if own.overall and theirs.groups and not theirs.overall:
        warn("The reference has no pooled curve, so nothing stands against the result's. Give it overall=True.")
    if theirs.slices and (lacking := [name for name in own.slice_names if name not in theirs.slice_names]):
        warn(f"The reference lacks the slices {describe_values(lacking)}, so nothing stands against those. Add them.")
    meanings = list(map(describe_counting, (own, theirs)))
    different = [name for name, value in meanings[0].items() if value != meanings[1][name]]
    if different and not (result.is_empty or reference.is_empty):
        warn(
            f"The result and its reference differ in {describe_values(different)}, which may explain a difference too."
        )
