"""Each class's score distribution, read off a curve: between two true points lies an exact count of each class."""

import numpy as np
import pandas as pd

_BARS = 40
_TAIL = 0.005  # of each class at each end, left out so that a few outliers do not squeeze the rest


def score_bars(points: pd.DataFrame, is_whole: bool) -> pd.DataFrame:
    """Bars from `start` to `end` in the score's own units, with the share of each class that lies in them."""
    steps = points.iloc[1:]
    is_finite = np.isfinite(steps["threshold"].to_numpy())
    if is_finite.sum() <= (_BARS if is_whole else 1):
        shares = points[["tpr", "fpr"]].diff().iloc[1:][is_finite]
        return _bars(steps["threshold"][is_finite], steps["threshold"][is_finite], shares)

    finite = steps[is_finite]
    rates = finite[["tpr", "fpr"]]
    first = int(np.clip((rates.max(axis=1) <= _TAIL).sum() - 1, 0, len(finite) - 2))
    last = max(int((rates.min(axis=1) < 1 - _TAIL).sum()), first + 1)
    inner = finite.iloc[first : last + 1]
    # Edges lie on the thresholds nearest to equal widths. Halving keeps the differences within a double.
    scores = inner["threshold"].to_numpy() / 2
    wanted = np.linspace(scores[0], scores[-1], _BARS + 1)
    edges = inner.iloc[np.unique(np.abs(scores[:, None] - wanted).argmin(axis=0))]
    shares = edges[["tpr", "fpr"]].diff().iloc[1:]
    # The first edge's own rows may be many, as when a model saturates at 1: they join the first bar.
    own = points[["tpr", "fpr"]].diff().loc[edges.index[0]]
    shares.iloc[0] += own.to_numpy() if own.max() > _TAIL and (is_whole or len(points) > 10 * _BARS) else 0.0
    return _bars(edges["threshold"].iloc[1:], edges["threshold"].iloc[:-1], shares)


def _bars(start: "pd.Series[float]", end: "pd.Series[float]", shares: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "start": start.to_numpy(),
            "end": end.to_numpy(),
            "positives": shares["tpr"].to_numpy(),
            "negatives": shares["fpr"].to_numpy(),
        }
    )
