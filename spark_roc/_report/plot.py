"""`Evaluation.plot`: curves on matplotlib axes."""

from dataclasses import dataclass

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from spark_roc._model.errors import SparkRocError
from spark_roc._model.texts import listed
from spark_roc._report import extract
from spark_roc._report.views import VIEWS
from spark_roc._results.result import Result


@dataclass(frozen=True)
class CurveDisplay:
    """What was drawn, named as in scikit-learn's displays."""

    ax_: Axes
    figure_: Figure | SubFigure
    lines_: list[Line2D]

    @property
    def line_(self) -> Line2D:
        return self.lines_[0]


def plot(result: Result, kind: str, ax: Axes | None) -> CurveDisplay:
    if kind not in VIEWS:
        raise SparkRocError(f"kind must be one of {listed(VIEWS)}, not {kind!r}.")
    view, curves = VIEWS[kind], extract.curves_of(result, extract.main_summaries(result))
    if not curves:
        raise SparkRocError("There is no curve to draw: that needs both classes, and `points` other than 0.")
    if ax is None:
        _, ax = pyplot.subplots(figsize=(6, 5.5), layout="constrained")

    lines = []
    for curve in curves:
        points = view.points(curve)
        x, y = points[view.x].tolist(), points[view.y].tolist()
        if not view.is_roc:
            x, y = [0, *x], [y[0], *y]  # the steps whose area is the average precision
        # A name stays text: matplotlib hides one that starts with _, and reads $...$ as mathematics.
        label = view.legend(curve, result.settings).replace("$", r"\$")
        label = f" {label}" if label.startswith("_") else label
        lines += ax.plot(x, y, label=label, drawstyle="default" if view.is_roc else "steps-pre")
    ax.plot(*view.chance(curves), color="gray", linestyle="--", linewidth=1)

    ax.set(xlabel=view.x_title, ylabel=view.y_title, ylim=(-0.01, 1.01))
    if view.is_log:
        ax.set_xscale("log")
    else:
        ax.set_xlim(-0.01, 1.01)
    total = extract.defined_curves(result) if len(curves) == extract.MOST_CURVES else len(curves)
    title = f"the {len(curves)} largest of {total:,} curves" if total > len(curves) else None
    ax.legend(loc="lower right" if kind == "roc" else "best", fontsize="small", title=title)
    return CurveDisplay(ax, ax.figure, lines)
