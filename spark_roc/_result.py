"""A result as data: which run made it, and its tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from pyspark.sql import DataFrame

from spark_roc._settings import Settings
from spark_roc._stages import grid, tables
from spark_roc._stages.holding import Scratch
from spark_roc._version import __version__


@dataclass(frozen=True)
class Result:
    settings: Settings
    tables: dict[str, DataFrame]  # only those that were asked for
    run_id: str = field(default_factory=lambda: str(uuid4()))
    sources: tuple[str, ...] = ()
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    package_version: str = __version__
    grid_version: int = grid.GRID_VERSION
    inputs: tuple[DataFrame, ...] = ()  # what it was made from, which writing must not destroy
    # Set if a table is too large to collect and had no scratch: computes all tables again, into the given one.
    recompute: Callable[[Scratch], dict[str, DataFrame]] | None = None

    def table(self, name: str) -> DataFrame:
        return self.tables[name] if name in self.tables else tables.empty(name, self.tables["summary"])
