"""Which curve of a reference each curve of a result stands against."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_roc._engines.publishing import with_internal_names
from spark_roc._model.errors import SparkRocError
from spark_roc._model.keys import group_keys, tag_keys
from spark_roc._model.schema import own_keys
from spark_roc._model.settings import Settings
from spark_roc._model.texts import listed
from spark_roc._results.likeness import group_types
from spark_roc._results.result import Result
from spark_roc._rows.labels import canonical


def require_comparable(settings: Settings, reference: Settings) -> None:
    groups = set(map(str.lower, settings.group_by))
    if any(name.lower() not in groups for name in reference.group_by) and not (reference.overall and not groups):
        raise SparkRocError(
            f"The reference has the groups {listed(reference.group_by)}, and the result "
            f"{listed(settings.group_by) or 'none'}. Pool those that the result lacks, with merge(group_by=...), or "
            "evaluate the reference without them."
        )
    shared = set(settings.score) & set(reference.score)
    if mirrored := sorted(shared & (set(settings.lower_is_positive) ^ set(reference.lower_is_positive))):
        raise SparkRocError(
            f"Only one of the result and the reference has lower_is_positive for {listed(mirrored)}. Evaluate both "
            "with the same, and negate the score of one if it points the other way."
        )
    if len(positives := {canonical(each.positive) for each in (settings, reference) if each.positive is not None}) > 1:
        raise SparkRocError(
            f"The result and the reference take different labels as positive: {listed(sorted(positives))}. "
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
        keys = dict(zip(map(str.lower, settings.group_by), group_keys(settings), strict=True))
        groups, shared = dict(zip(group_keys(settings), group_types(result), strict=True)), {}
        for name, their_key, kind in zip(theirs.group_by, group_keys(theirs), group_types(reference), strict=True):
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
        return [*tag_keys(self.settings), *self.groups, *own_keys("drift", self.settings)]

    @property
    def matched(self) -> list[str]:
        """Those that the reference has too. One without groups serves the pooled curve like any other."""
        return [*self.shared, *own_keys("drift", self.settings)[0 if self.shared else 1 :]]

    @property
    def reference_keys(self) -> list[str]:
        return [f"reference_{key}" for key in self.matched]

    def own(self, part: Result, table: str, **columns: Column) -> DataFrame:
        """A table of the result, or of one of its parts, which may have fewer tags."""
        rows = with_internal_names(part.table(table), part.settings)
        has = dict(zip((tag.name for tag in part.settings.tags), tag_keys(part.settings), strict=True))
        tags = [F.col(has[tag.name]) if tag.name in has else F.lit(None).cast(tag.type) for tag in self.settings.tags]
        groups = [_as_type(key, kind, part) for key, kind in self.groups.items()]
        values = [*tags, *groups, *map(F.col, own_keys(table, self.settings)), *columns.values()]
        return rows.select(*values).toDF(*self.keys, *columns)

    def theirs(self, part: Result, table: str, **columns: Column) -> DataFrame:
        rows = with_internal_names(part.table(table), part.settings)
        if part.settings.group_by and not self.shared:
            rows = rows.where("is_overall")
        groups = [_as_type(their_key, self.groups[key], part) for key, their_key in self.shared.items()]
        values = [*groups, *map(F.col, self.matched[len(groups) :]), *columns.values()]
        return rows.select(*values).toDF(*self.reference_keys, *(f"reference_{name}" for name in columns))


def same(keys: list[str], prefix: str = "reference_") -> list[Column]:
    """A join's condition. Null is a group like any other."""
    return [F.col(key).eqNullSafe(F.col(prefix + key)) for key in keys]


def _as_type(key: str, kind: T.DataType, part: Result) -> Column:
    return (F.lit(None) if part.is_empty else F.col(key)).cast(kind)
