"""Every figure of every engine against brute force and scikit-learn, on seeded cases cut into tiny ranges."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from spark_roc import compare, evaluate
from spark_roc._engines import kernels, packing
from spark_roc._stages import planning
from tests import reference
from tests.support import INF, WEIGHTED, as_groups, by, close, one_by, points

RULES = ["fpr=0", "fpr=0.3", "tpr=0", "tpr=0.5", "precision=0.6", "alert_rate=0.25", "threshold=0.5"]
RULES += ["youden", "f1", "cost=0.1:0.3"]
SCORES = st.one_of(
    st.sampled_from([-INF, -0.0, 0.0, 0.25, 0.5, 1.0, INF]),
    st.integers(0, 12).map(lambda step: 0.3 + step * 1e-13),
    st.floats(allow_nan=False),
)
ROWS = st.tuples(SCORES, st.integers(0, 1), st.sampled_from([0.0, 0.1, 0.7, 1.0, 3.0, 25.0]), SCORES, st.integers(0, 2))
SCHEMA = f"{WEIGHTED}, challenger double, user int"


def draw_cases(count):
    drawn = []

    @seed(2006)
    @settings(max_examples=count, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.integers(1, 40).flatmap(lambda size: st.lists(ROWS, min_size=size, max_size=size)))
    def keep(rows):
        drawn.append(rows)

    keep()
    # A huge tie changes which code runs, so it is tested apart.
    return {str(at): rows for at, rows in enumerate(drawn) if not has_huge_tie(rows)}


def has_huge_tie(rows):
    return any(sum(other[at] == row[at] for other in rows) > 16 for row in rows for at in (0, 3))


CASES = draw_cases(70)
LONGEST = max(CASES.values(), key=len)


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch, small_ranges):
    monkeypatch.setattr(packing, "FLUSH_ROWS", 50)
    monkeypatch.setattr(kernels, "CHUNK", 3)


@pytest.fixture(params=[None, "sampling"])
def kind(request):
    return request.param


def weighting(kind):
    return {"weight": "weight", "weight_kind": kind} if kind else {}


def seen_as(rows, kind, score=0):
    return [(row[score], row[1], row[2] if kind else 1) for row in rows]


def root(variance):
    return None if variance is None else math.sqrt(variance)


def assert_figures(row, curve, chosen, rows, kind):
    assert row.auc == close(reference.auc(rows))
    if row.auc is None:
        assert (curve, {point.tp for point in chosen}) == ([], {None})
        return
    assert points(curve) == close(reference.curve(rows))
    assert [point.threshold for point in curve] == [point[0] for point in reference.curve(rows)]
    assert (curve[-1].tpr, curve[-1].fpr, curve[-1].tn, curve[-1].fn) == (1, 1, 0, 0)
    assert (row.auc_se, row.ks) == close((root(reference.variance(rows, kind)), reference.ks(rows)))
    for point in chosen:
        assert points([point]) == close([reference.operating_point(rows, point.rule)]), point.rule

    scores, labels, weights = zip(*(row for row in rows if row[2]), strict=True)
    ranks = np.unique(scores, return_inverse=True)[1]  # scikit-learn refuses infinite scores
    assert row.auc == close(roc_auc_score(labels, ranks, sample_weight=weights))
    assert row.partial_auc_standardized == close(roc_auc_score(labels, ranks, sample_weight=weights, max_fpr=0.3))
    assert row.average_precision == close(average_precision_score(labels, ranks, sample_weight=weights))


def test_every_figure(spark, engine, kind):
    cases = CASES | {"huge tie": [(0.3, at % 2, 0.1, 0.0, 0) for at in range(30)] + LONGEST}
    frame = as_groups(spark, cases, SCHEMA)
    result = evaluate(frame, group_by="case", engine=engine, at=RULES, max_fpr=0.3, **weighting(kind))
    summary, curves, chosen = (
        one_by(result.summary, "case"),
        by(result.curve, "case"),
        by(result.operating_points, "case"),
    )
    assert sum(row.auc is not None for row in summary.values()) > 40
    for case, rows in cases.items():
        assert summary[case].rows == len(rows)
        assert_figures(summary[case], curves[case], chosen[case], seen_as(rows, kind), kind)


@pytest.mark.parametrize(
    ("engine", "grouping"), [("sql", {}), ("arrow", {}), ("arrow", {"group_by": "case", "overall": True})]
)
def test_without_groups_and_pooled_over_groups(spark, engine, grouping):
    cases = dict(list(CASES.items())[10:18])
    frame, rows = as_groups(spark, cases, SCHEMA), [row for case in cases.values() for row in case]
    asked = {"score": ["challenger", "score"], "points": "all", "at": RULES, "max_fpr": 0.3, **weighting("frequency")}
    result = evaluate(frame.repartition(3), engine=engine, **asked, **grouping)
    tables = [
        by(table, "score_column", "is_overall") for table in (result.summary, result.curve, result.operating_points)
    ]
    for name, position in (("score", 0), ("challenger", 3)):
        (row,), curve, chosen = (table[name, bool(grouping)] for table in tables)
        assert_figures(row, curve, chosen, seen_as(rows, "frequency", position), "frequency")


@pytest.mark.parametrize(
    ("engine", "kind", "huge_tie"),
    [("sql", "sampling", False), ("arrow", None, False), ("arrow", "sampling", False), ("arrow", "frequency", True)],
)
def test_the_paired_variance(spark, engine, kind, huge_tie):
    ties = [(0.5, at % 2, 0.7, 0.25 if at < 40 else at / 50, 0) for at in range(50)]
    cases = CASES | ({"huge tie": ties + LONGEST} if huge_tie else {})
    frame = as_groups(spark, cases, SCHEMA)
    result = compare(
        frame, baseline="score", score="challenger", group_by="case", points=0, engine=engine, **weighting(kind)
    )
    comparison = one_by(result.comparison, "case")
    for case, rows in cases.items():
        old, new, row = seen_as(rows, kind), seen_as(rows, kind, 3), comparison[case]
        if reference.auc(old) is None:
            assert (row.difference, row.z, row.p_value) == (None, None, None)
            continue
        difference, error = reference.auc(new) - reference.auc(old), root(reference.variance(new, kind, baseline=old))
        assert (row.difference, row.difference_se) == close((difference, error))
        if error is not None:
            z = difference / error if error else math.copysign(INF, difference) if difference else 0
            assert (row.z, row.p_value) == close((z, math.erfc(abs(z) / math.sqrt(2))))


def test_the_mean_of_each_users_auc(spark, engine):
    result = evaluate(
        as_groups(spark, CASES, SCHEMA), group_by="case", within="user", weight="weight", points=0, engine=engine
    )
    means = one_by(result.group_auc, "case")
    for case, rows in CASES.items():
        users = [own for user in range(3) if (own := [row[:3] for row in rows if row[4] == user])]
        defined = [own for own in users if reference.auc(own) is not None]
        assert (means[case].groups, means[case].groups_undefined) == (len(users), len(users) - len(defined))
        aucs = [float(reference.auc(own)) for own in defined]
        for name, weights in (
            ("auc_mean", None),
            ("auc_by_weight", [sum(row[2] for row in own) for own in defined]),
            ("auc_by_positives", [sum(row[2] * row[1] for row in own) for own in defined]),
        ):
            assert means[case][name] == close(np.average(aucs, weights=weights) if aucs else None)


def test_buckets_give_true_points_and_honest_bounds(spark, kind):
    frame = as_groups(spark, CASES, SCHEMA)
    result = evaluate(frame, group_by="case", method="bucket", at=RULES, max_fpr=0.3, **weighting(kind))
    summary, curves, chosen = (
        one_by(result.summary, "case"),
        by(result.curve, "case"),
        by(result.operating_points, "case"),
    )
    assert any(row.auc_lower_bound != row.auc_upper_bound for row in summary.values())
    for case, curve in list(curves.items()):
        rows, row = seen_as(CASES[case], kind), summary[case]
        assert row.auc_lower_bound - 1e-12 <= reference.auc(rows) <= row.auc_upper_bound + 1e-12
        # Moving each score down to its bucket's threshold must leave the counts, and give all other figures.
        floors = [point.threshold for point in curve[1:]]
        tied = [(max(floor for floor in floors if floor <= score), *rest) for score, *rest in rows if rest[1]]
        assert_figures(row, curve, chosen[case], tied, kind)


def test_the_cases_meet_several_ranges_empty_ranges_and_ties_at_a_boundary(spark, monkeypatch):
    plans, real = [], planning.plan
    monkeypatch.setattr(planning, "plan", lambda *arguments: plans.append(real(*arguments)) or plans[-1])
    evaluate(as_groups(spark, CASES, SCHEMA), group_by="case", points=0, engine="arrow")
    (plan,) = plans
    assert not plan.roster.is_everyone
    assert not plan.has_huge_tie
    assert len(plan.ranges) > 2 * len({part.curve for part in plan.ranges})
    assert any(part.planned_pos == 0 for part in plan.ranges)
    assert any(part.planned_neg == 0 for part in plan.ranges)
    assert any(part.is_tie and part.rows > planning.RANGE_ROWS for part in plan.ranges)
