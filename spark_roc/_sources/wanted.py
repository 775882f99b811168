"""What a job asks of its input, and what it gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_roc._model.settings import Settings


@dataclass(frozen=True)
class Wanted:
    settings: Settings
    where: str | None

    @property
    def names(self) -> list[str]:
        return [self.settings.label, *self.settings.number_columns, *self.settings.group_columns]

    def is_in_condition(self, name: str) -> bool:
        spelt = re.escape(name.replace("`", "``"))
        return bool(self.where and re.search(rf"(?<!\w){spelt}(?!\w)", self.where, re.IGNORECASE))

    def uses(self, *path: str) -> bool:
        """Whether the job may need a column, or a field inside one."""
        return overlaps(".".join(path), self.names) or self.is_in_condition(path[0])


@dataclass(frozen=True)
class Source:
    rows: DataFrame
    # Asked only once rows have proved invalid: what the reader knows about why.
    diagnose: Callable[[], str] = str


def overlaps(path: str, names: list[str]) -> bool:
    """Whether a dotted path is one of the names, holds one, or lies inside one."""
    own = f"{path.lower()}."
    return any(own.startswith(name) or name.startswith(own) for name in (f"{name.lower()}." for name in names))
