"""What Spark's plan for a query tells, before any of it runs."""

import re
from uuid import uuid4

from pyspark.sql import DataFrame

_SIZE = re.compile(r"^([ :+|-]*).*sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B", re.MULTILINE)


def explain_plan(table: DataFrame, mode: str) -> str:
    """`DataFrame.explain` only prints."""
    spark, view = table.sparkSession, f"spark_roc_{uuid4().hex}"
    table.createTempView(view)
    try:
        return str(spark.sql(f"EXPLAIN {mode} SELECT * FROM {view}").collect()[0][0])
    finally:
        spark.catalog.dropTempView(view)


def estimate_bytes(table: DataFrame) -> float:
    """Spark's own guess, which for a join is the product of its sides. So the largest source caps it."""
    nodes = [
        (len(indent), float(size) * 1024 ** " KMGTPE".index(unit or " "))
        for indent, size, unit in _SIZE.findall(explain_plan(table, "COST"))
    ]
    sources = [size for (depth, size), (after, _) in zip(nodes, [*nodes[1:], (0, 0)], strict=False) if after <= depth]
    # An unknown size is given as 8 EiB.
    return min(nodes[0][1], max((size for size in sources if size < 2**60), default=0)) if nodes else 0
