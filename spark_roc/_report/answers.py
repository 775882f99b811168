"""The page's answers, in a sentence or two each. Too few rows give a caution, never a verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median

from spark_roc._metrics.cautions import FEW_ROWS
from spark_roc._metrics.clusters import FEW_CLUSTERS
from spark_roc._model.settings import Settings
from spark_roc._model.texts import shortened
from spark_roc._report import wording
from spark_roc._report.extract import Row
from spark_roc._report.listing import Listed, Listing
from spark_roc._report.trend import Line, Trend
from spark_roc._report.wording import quoted, share

TOO_FEW, WORSE_THAN_CHANCE = "too few to judge", "worse than chance"
_MOST_ANSWERS, _RECENT = 3, 7


def scarcity(row: Row, settings: Settings) -> str | None:
    """Why the interval of a row of `summary` cannot be trusted."""
    if row["clusters"] is not None and row["clusters"] < FEW_CLUSTERS:
        return f"there are only {row['clusters']} clusters"
    if not settings.counts_rows:
        return f"there are only {row['rows']} rows" if row["rows"] < 2 * FEW_ROWS else None
    side = min(("positives", "negatives"), key=row.__getitem__)
    return f"the {side} number only {wording.count(row[side])}" if row[side] < FEW_ROWS else None


def verdict(row: Row, settings: Settings) -> str:
    if row["auc"] is None:
        return "one class only"
    if scarcity(row, settings):
        return TOO_FEW
    if row["verdict"] == "random" or wording.may_be_chance(row):
        return wording.MAY_BE_CHANCE
    return {"perfect": "perfect on these rows", "better_than_random": "better than chance"}.get(
        row["verdict"], WORSE_THAN_CHANCE
    )


def outcome(test: Row, summary: Row, settings: Settings) -> str:
    """Of a row of `comparison` or `drift`."""
    if test["difference"] is None:
        return "not judged"
    if scarcity(summary, settings):
        return TOO_FEW
    if test["difference_ci_low"] is None:
        return "no interval"
    return (
        "better"
        if test["difference_ci_low"] > 0
        else "worse"
        if test["difference_ci_high"] < 0
        else "no clear difference"
    )


def quality(listing: Listing, settings: Settings) -> Iterator[str]:
    rows = [curve.summary for curve in listing.headlines]
    if listing.averages and rows:
        averages = _best_first(row for row in listing.averages if row["average"] == settings.average[0])
        said = "{name}: the {average} average of the classes' AUCs is {shown}."
        yield from _first_few(said.format(**row, shown=share(row["auc"])) for row in averages)
        if any(scarcity(row, settings) for row in rows):
            yield "Caution: it rests in part on a class with too few rows to judge."
    elif rows:
        yield from _first_few(
            f"{row['name']} has no AUC, since only one class is present."
            if row["auc"] is None
            else f"{row['name']}: {_auc(row, settings)}, {verdict(row, settings)}."
            for row in _best_first(rows)
        )
    elif listing.spread.quartiles:
        yield "There is no pooled figure."
        yield from _first_few(
            f"{series}: the median AUC of the groups is {share(aucs[1])}."
            for series, _, aucs in listing.spread.quartiles
        )
    else:
        yield "There is no AUC: " + ("no group has both classes." if listing.curves else "the result has no rows.")


def winner(listing: Listing, settings: Settings) -> Iterator[str]:
    baseline = f"the baseline {quoted(settings.baseline or '')}"

    def sentence(row: Row, test: Row) -> str:
        name, found = row["name"], outcome(test, row, settings)
        said = {
            "better": f"{name} beats {baseline}",
            "worse": f"{name} loses to {baseline}",
            "no clear difference": f"Neither {name} nor {baseline} clearly wins",
        }.get(found, f"{name} against {baseline}: {found}")
        is_reversed = test["difference"] is not None and min(test["auc"], test["baseline_auc"]) < 0.5
        caution = " Caution: an AUC below 0.5 may only mean a score that points the other way." * is_reversed
        return f"{said}{_change(test, 'baseline_auc', settings)}.{caution}"

    yield from _first_few(sentence(*each) for each in _tested(listing, "comparison", sign=-1))
    if counts := _outcomes(listing.others, "comparison", settings):
        yield f"By group{', of those listed' * bool(listing.left_out)}, against {baseline}: {counts}."


def weakness(curves: list[Listed], settings: Settings, by_series: bool) -> Iterator[str]:
    """By series, one model's weak spots do not hide another's."""
    rows = [curve.summary for curve in curves if curve.summary["auc"] is not None]
    judged = sorted((row for row in rows if not scarcity(row, settings)), key=weakness_rank)
    weakest: dict[str, Row] = {}
    for row in judged:
        weakest.setdefault(row["series"] if by_series else "", row)

    def sentence(series: str, row: Row) -> str:
        if len(weakest) == 1:
            return f"The most clearly weak is {row['name']}: {_auc(row, settings)}."
        where = row["name"].removeprefix(f"{series}, ").removeprefix(f"class={row.get('class')}, ")
        return f"{shortened(series)} is most clearly weak in {where}: {_auc(row, settings)}."

    yield from _first_few(map(sentence, weakest, weakest.values()))
    if few := len(rows) - len(judged):
        yield f"{few:,} of the {len(curves):,} curves listed {'has' if few == 1 else 'have'} too few rows to judge."


def weakness_rank(row: Row) -> float:
    """The top of the interval: a low AUC that may be bad luck does not come first."""
    return float(row["auc"] if row["auc_ci_high"] is None else row["auc_ci_high"])


def course(trend: Trend | None, listing: Listing, settings: Settings) -> Iterator[str]:
    def sentence(row: Row, test: Row) -> str:
        found = outcome(test, row, settings)
        said = f"is {found} than the reference" if found in ("better", "worse") else f"against the reference: {found}"
        psi = "" if test["psi"] is None else f" PSI is {share(test['psi'])}."
        return f"{row['name']} {said}{_change(test, 'reference_auc', settings)}.{psi}"

    yield from _first_few(sentence(*each) for each in _tested(listing, "drift", sign=1))
    if counts := _outcomes(listing.others, "drift", settings):
        yield f"Of the {'other ' * bool(listing.headlines)}curves listed, against the reference: {counts}."
    lines = sorted(_latest(line, settings) for line in (trend.lines if trend else ()) if len(line.points) > 1)
    yield from _first_few(said for _, said in lines)


def _latest(line: Line, settings: Settings) -> tuple[float, str]:
    """How far the last point lies above the usual, and the sentence. It is always named: a median hides a crash."""
    *earlier, last = line.points
    if last["auc"] is None:
        state = "no AUC, since it has no rows or one class only"
    else:
        state = _auc(last, settings) + f", {TOO_FEW}" * bool(scarcity(last, settings))
    said = f"{line.name}: the latest, {last['at']}, has {state}."
    judged = [point for point in earlier if point["auc"] is not None and not scarcity(point, settings)]
    if not judged:
        return 0, said
    aucs, lowest = [point["auc"] for point in judged], min(judged, key=lambda point: point["auc"])
    said += f" Before it, over the {len(judged):,} that can be judged, the median is {share(median(aucs))}"
    if len(aucs) >= 2 * _RECENT:
        said += f" ({share(median(aucs[-_RECENT:]))} over the last {_RECENT})"
    return (last["auc"] or 0) - median(aucs), f"{said}, and the lowest {share(lowest['auc'])}, at {lowest['at']}."


def calibration(listing: Listing, settings: Settings) -> Iterator[str]:
    def sentences(row: Row, bands: list[Row]) -> Iterator[str]:
        caution = f" Caution: {few}." if (few := scarcity(row, settings)) else ""
        filled = [band for band in bands if band["positive_rate"] is not None]
        if row["calibration_ratio"] is not None:
            said = f"{row['name']}: the mean score is {row['calibration_ratio']:.3f} times the share of positives."
            if worst := max(filled, key=lambda band: abs(band["mean_score"] - band["positive_rate"]), default=None):
                said += (
                    f" Band {worst['band']} is furthest off: it scores {wording.percent(worst['mean_score'])}, and "
                    f"{wording.percent(worst['positive_rate'])} of it is positive."
                )
            yield said + caution
        elif filled and (top := filled[0])["lift"] is not None:
            yield (
                f"{row['name']}: the top {wording.percent(top['alert_rate'])} of the rows hold "
                f"{wording.percent(top['tpr'])} of the positives, a lift of {top['lift']:.3g}.{caution}"
            )

    return _first_few(said for curve in listing.headlines for said in sentences(curve.summary, curve.tables["bands"]))


def _first_few(sentences: Iterable[str]) -> Iterator[str]:
    every = list(sentences)
    yield from every[:_MOST_ANSWERS]
    if len(every) > _MOST_ANSWERS:
        yield "There are more below."


def _best_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -(row["auc"] or 0))


def _tested(listing: Listing, table: str, sign: int) -> list[tuple[Row, Row]]:
    """Each headline with its test, by rising difference times the sign."""
    tests = [(curve.summary, test) for curve in listing.headlines if (test := curve.row(table))]
    return sorted(tests, key=lambda pair: sign * (pair[1]["difference"] or 0))


def _outcomes(curves: list[Listed], table: str, settings: Settings) -> str:
    counts = Counter(outcome(test, curve.summary, settings) for curve in curves if (test := curve.row(table)))
    return ", ".join(f"{found} in {count:,}" for found, count in counts.most_common())


def _auc(row: Row, settings: Settings) -> str:
    return f"AUC {share(row['auc'])}{_interval(row, 'auc', settings)}"


def _change(test: Row, other: str, settings: Settings) -> str:
    if test["difference"] is None:
        return ""
    digits = 4 if abs(test["difference"]) >= 0.001 else 6
    return (
        f": AUC {share(test['auc'], digits)} against {share(test[other], digits)}, a difference of "
        f"{test['difference']:+.{digits}f}{_interval(test, 'difference', settings, digits)}"
    )


def _interval(row: Row, figure: str, settings: Settings, digits: int = 4) -> str:
    low, high = row[f"{figure}_ci_low"], row[f"{figure}_ci_high"]
    return "" if low is None else f" ({wording.interval_name(settings)} {wording.span(low, high, digits)})"
