"""What a job asks of its input, and what it gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_roc._model.settings import Settings


@dataclass(frozen=True)
class Wanted:
    settings: Settings
    where: str | None
    columns: dict[str, str] = field(default_factory=dict)  # to add, in this order, each with its SQL

    @property
    def names(self) -> list[str]:
        """The settings' columns that the input itself must have."""
        new = {name.lower() for name, sql in self.columns.items() if not _is_named(name, sql)}
        used = (self.settings.label, *self.settings.number_columns, *self.settings.group_columns)
        return [name for name in used if name.lower() not in new]

    @property
    def shown_sql(self) -> str:
        flags = [f"--column {f'{name}={sql}'!r}" for name, sql in self.columns.items()]
        return " or ".join([*flags, *([] if self.where is None else [f"--where {self.where!r}"])])

    def is_in_sql(self, name: str) -> bool:
        return any(_is_named(name, sql) for sql in (self.where or "", *self.columns.values()))

    def feeds_a_number(self, name: str) -> bool:
        """Whether a score, weight or count is computed from this column."""
        needed = [*self.settings.number_columns, *([] if self.settings.trials is None else [self.settings.label])]
        sources: list[str] = []
        for added, sql in reversed(self.columns.items()):
            if added.lower() in map(str.lower, needed) or any(_is_named(added, later) for later in sources):
                sources.append(sql)
        return any(_is_named(name, sql) for sql in sources)

    def with_columns(self, rows: DataFrame, is_sound: Column | None = None) -> DataFrame:
        for name, sql in self.columns.items():
            rows = rows.withColumn(name, F.expr(sql) if is_sound is None else F.when(is_sound, F.expr(sql)))
        return rows

    def uses(self, *path: str) -> bool:
        """Whether the job may need a column, or a field inside one."""
        return overlaps(".".join(path), self.names) or self.is_in_sql(path[0])


@dataclass(frozen=True)
class Source:
    rows: DataFrame
    # Asked only once rows have proved invalid: what the reader knows about why.
    diagnose: Callable[[], str] = str


def _is_named(name: str, sql: str) -> bool:
    return bool(sql and re.search(rf"(?<!\w){re.escape(name.replace('`', '``'))}(?!\w)", sql, re.IGNORECASE))


def overlaps(path: str, names: list[str]) -> bool:
    """Whether a dotted path is one of the names, holds one, or lies inside one."""
    own = f"{path.lower()}."
    return any(own.startswith(name) or name.startswith(own) for name in (f"{name.lower()}." for name in names))
