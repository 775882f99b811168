"""The program: run a job, and turn how it ended into an exit status."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from spark_roc._cli import options
from spark_roc._model.errors import GateError, SparkRocError, SparkRocWarning, require
from spark_roc._model.progress import log
from spark_roc._model.texts import printable

BAD_INPUT, GATE_MISSED = 2, 3


def main(argv: Sequence[str] | None = None) -> None:
    """Returns on success, since on Databricks even `sys.exit(0)` fails the task.

    Any other exception is a failure of Spark or the system: Python prints it and exits with 1.
    """
    try:
        job, given = options.parse(sys.argv[1:] if argv is None else argv)
        require("pyspark", extra="spark")
        from spark_roc._cli import jobs

        with _messages_on_stderr():
            jobs.run(job, given)
    except SparkRocError as error:
        print(f"spark-roc: error: {printable(str(error))}", file=sys.stderr)
        raise SystemExit(GATE_MISSED if isinstance(error, GateError) else BAD_INPUT) from None


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("spark-roc %(asctime)s %(message)s", "%H:%M:%S"))
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", SparkRocWarning)
            warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
