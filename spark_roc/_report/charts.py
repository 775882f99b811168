"""The page's charts, as Plotly figures."""

import math
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spark_roc._model.settings import Settings
from spark_roc._model.texts import shortened
from spark_roc._report import wording
from spark_roc._report.distribution import score_bars
from spark_roc._report.extract import Curve
from spark_roc._report.views import View

# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c")
_CHANCE = {"color": "#999999", "dash": "dash", "width": 1}
_POINT = (
    "threshold %{customdata[0]}<br>TP %{customdata[1]}, FP %{customdata[2]}<br>"
    "FN %{customdata[4]}, TN %{customdata[3]}<br>"
)


def curves_chart(view: View, curves: list[Curve]) -> go.Figure:
    figure = _figure(view.x_title, view.y_title)
    x, y = view.chance(curves)
    figure.add_scatter(x=x, y=y, mode="lines", line=_CHANCE, hoverinfo="skip")
    for curve, colour in zip(curves, COLOURS, strict=False):
        points = view.points(curve)
        counts = [
            [wording.threshold(None if math.isnan(threshold) else threshold), *map(wording.count, rest)]
            for threshold, *rest in points[["threshold", "tp", "fp", "tn", "fn"]].to_numpy().tolist()
        ]
        figure.add_scatter(
            x=points[view.x].tolist(),
            y=points[view.y].tolist(),
            mode="lines+markers" if len(points) < 30 else "lines",
            line={"color": colour, "width": 2, "shape": "linear" if view.is_roc else "vh"},
            customdata=counts,
            text=[_text(curve.summary["name"])] * len(points),
            hovertemplate="<b>%{text}</b><br>" + _POINT + f"{view.x} %{{x:.4g}}, {view.y} %{{y:.4g}}<extra></extra>",
        )
    figure.update_yaxes(range=[-0.01, 1.01])
    figure.update_xaxes(
        {"type": "log", "dtick": 1, "exponentformat": "power"} if view.is_log else {"range": [-0.01, 1.01]}
    )
    return figure


def distribution_chart(curve: Curve, settings: Settings) -> go.Figure:
    # A curve that used little of its room was not thinned, so its steps are single scores.
    is_whole = settings.points == "all" or 4 * len(curve.points) < settings.points
    bars = score_bars(curve.points, is_whole)
    widths = (bars["end"] - bars["start"]).abs().to_numpy()
    is_binned = bool(np.all(widths > 0))
    figure = _figure("Score", "Density" if is_binned else "Share of the class")
    spans = [f"{a:.6g} to {b:.6g}" if is_binned else f"{a:.6g}" for a, b in np.sort(bars[["start", "end"]].to_numpy())]
    for side, colour in (("negatives", COLOURS[0]), ("positives", COLOURS[1])):
        figure.add_bar(
            x=(bars["start"] / 2 + bars["end"] / 2).tolist(),
            y=(bars[side] / widths if is_binned else bars[side]).tolist(),
            width=widths.tolist() if is_binned else None,
            name=side,
            marker={"color": colour, "line": {"width": 0}},
            opacity=0.55 if is_binned else 0.9,
            customdata=list(zip(spans, bars[side], strict=True)),
            hovertemplate=f"%{{customdata[1]:.2%}} of the {side} score %{{customdata[0]}}<extra></extra>",
        )
    legend = {"orientation": "h", "y": 1.1, "x": 0}
    return figure.update_layout(barmode="overlay" if is_binned else "group", showlegend=True, legend=legend)


def ranking_chart(groups: list[dict[str, Any]], settings: Settings) -> go.Figure:
    figure = _figure(f"AUC with its {wording.interval_name(settings)}" if settings.has_variance else "AUC", "")
    # Placed by position: two groups may print alike.
    places = list(range(len(groups)))

    def reach(end: str) -> list[float]:
        return [0 if row[end] is None else abs(row[end] - row["auc"]) for row in groups]

    figure.add_vline(x=0.5, line=_CHANCE)
    figure.add_scatter(
        x=[row["auc"] for row in groups],
        y=places,
        mode="markers",
        marker={
            "color": [COLOURS[settings.score.index(row["score_column"]) % len(COLOURS)] for row in groups],
            "size": 8,
        },
        error_x={"array": reach("auc_ci_high"), "arrayminus": reach("auc_ci_low"), "color": "#8c96a3", "width": 0},
        text=[
            f"<b>{_text(row['name'])}</b><br>{wording.auc_with_interval(row, settings)}<br>"
            f"{wording.count(row['rows'])} rows, {wording.count(row['positives'])} positives"
            for row in groups
        ],
        hovertemplate="%{text}<extra></extra>",
    )
    names = [_text(row["name"], most=26) for row in groups]
    figure.update_yaxes(tickvals=places, ticktext=names, range=[len(groups) - 0.4, -0.6], ticksuffix=" ")
    return figure.update_layout(height=80 + 22 * len(groups))


def _figure(x_title: str, y_title: str) -> go.Figure:
    axis = {"gridcolor": "#e9ecef", "zeroline": False, "automargin": True, "linecolor": "#c4cad1"}
    return go.Figure(
        layout={
            "template": "none",
            "height": 340,
            "margin": {"l": 50, "r": 12, "t": 12, "b": 44},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#39424e"},
            "showlegend": False,
            "hovermode": "closest",
            "hoverdistance": 60,
            "xaxis": {"title": {"text": x_title, "standoff": 8}, **axis},
            "yaxis": {"title": {"text": y_title, "standoff": 8}, **axis},
        }
    )


def _text(name: str, most: int = wording.LONGEST_LABEL) -> str:
    """Plotly reads a subset of HTML in any label."""
    return escape(shortened(name, most), quote=False)
