"""Generate the inputs, run spark-roc and its peers, check every answer, and print the table."""

import argparse
from pathlib import Path

from benchmarks.cases import CASES, SQL
from benchmarks.harness import Bench, session
from benchmarks.inputs import MILLION
from benchmarks.report import HEAD

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="leave out mllib to iterate quickly")
parser.add_argument("--repeats", type=int, default=3, help="runs of which the median counts")
parser.add_argument("--shrink", type=int, default=1, help="divide the row counts, to try the benchmark itself")
parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="where the inputs are kept")
arguments = parser.parse_args()

bench = Bench(session(), arguments.folder.resolve(), arguments.repeats, arguments.shrink)
# The JVM takes about ten jobs to compile Spark's planner.
for warm_up in ((), SQL, ("--method", "bucket")) * 4:
    bench.job(bench.input("plain", MILLION), *warm_up, repeats=1)
print(HEAD)
for name in arguments.only:
    for line in CASES[name](bench):
        print(line, flush=True)
print(f"\nThe largest Python worker took {bench.worker_bytes / 1e9:.2f} GB.")
bench.spark.stop()
