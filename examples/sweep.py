"""The twenty rows of Fawcett's "An introduction to ROC analysis" (2006), swept from the highest score down."""

import sys

from pyspark.sql import SparkSession

from spark_roc import evaluate

LABELS = "ppnpppnnpnpnpnnnpnpn"
SCORES = ".9 .8 .7 .6 .55 .54 .53 .52 .51 .505 .4 .39 .38 .37 .36 .35 .34 .33 .3 .1"


def sweep(spark, figure_path):
    rows = spark.createDataFrame(list(zip(LABELS, SCORES.split(), strict=True)), "label string, score string")
    result = evaluate(rows, positive="p")
    display = result.plot()

    print("threshold  tp  fp   the curve")
    previous = None
    for point in result.curve.collect():
        step = "starts" if previous is None else "goes up" if point.tp > previous.tp else "goes right"
        print(f"{point.threshold:9}  {point.tp:2.0f}  {point.fp:2.0f}   {step}")
        display.ax_.annotate(
            point.threshold, (point.fpr, point.tpr), xytext=(4, -11), textcoords="offset points", size=8
        )
        previous = point
    print(f"AUC {result.auc}")

    display.line_.set_marker("o")
    display.ax_.fill_between(*display.line_.get_data(), alpha=0.1)
    display.ax_.set(xlim=(-0.02, 1.06), ylim=(-0.05, 1.03), title="Each threshold is one point")
    display.figure_.savefig(figure_path, dpi=90)


if __name__ == "__main__":
    sweep(SparkSession.builder.getOrCreate(), sys.argv[1] if len(sys.argv) > 1 else "sweep.png")
