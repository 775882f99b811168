"""A curve's bands: their sums in each block of the sweep, and their rows."""

import math
from collections.abc import Iterator

import numpy as np

from spark_roc._kernels.arrays import OPS, Array, Table, length, merged, run_starts, slices, take
from spark_roc._metrics.bands import BAND_SUMS, band_columns, band_error, band_number, band_terms
from spark_roc._metrics.sweep import Sweep, Terms
from spark_roc._model.settings import Settings

_ROWS_AT_ONCE = 1 << 18


def band_parts(curve: Array, at: Sweep, settings: Settings) -> Table:
    parts = _by_band(curve, band_number(at, settings), band_terms(at, settings))
    return take(parts, parts["band_pos"] + parts["band_neg"] > 0)


def whole_bands(parts: Table) -> Table:
    ordered = take(parts, np.lexsort([parts["band"], parts["curve"]]))
    return _by_band(ordered.pop("curve"), ordered.pop("band"), ordered)


def band_errors(bands: Table, curves: int) -> Array:
    return np.bincount(bands["curve"], band_error(OPS, bands), curves)


def band_rows(bands: Table, curves: Table, sign: float, settings: Settings) -> Iterator[Terms]:
    for own in _with_empty_ones(bands, length(curves), len(settings.edges) + 1) if settings.edges else [bands]:
        if length(own):
            totals = take({name: curves[name] for name in ("positives", "negatives")}, own["curve"])
            yield {"curve": own["curve"], "order": own["band"], **band_columns(OPS, own, totals, sign, settings)}


def _by_band(curve: Array, band: Array, terms: Terms) -> Table:
    starts = run_starts(curve, band)
    return {"curve": curve[starts], "band": band[starts], **merged(terms, BAND_SUMS, starts, len(curve))}


def _with_empty_ones(bands: Table, curves: int, each: int) -> Iterator[Table]:
    places = bands["curve"].astype(int) * each + bands["band"].astype(int) - 1
    for some in slices(curves, _ROWS_AT_ONCE // each):
        rows = np.arange(some.start * each, min(some.stop, curves) * each)
        present = slice(*np.searchsorted(places, [rows[0], rows[-1] + 1]))
        filled = {name: np.full(len(rows), math.nan if name == "band_lowest" else 0.0) for name in BAND_SUMS}
        for name, column in filled.items():
            column[places[present] - rows[0]] = bands[name][present]
        for name in ("band_tp", "band_fp"):
            filled[name] = np.maximum.accumulate(filled[name].reshape(-1, each), axis=1).ravel()
        yield {"curve": rows // each, "band": rows % each + 1.0, **filled}
