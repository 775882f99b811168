"""The way for few positives must give the very tables that a whole sort gives."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from spark_roc._kernels import rare
from spark_roc._kernels.facts import Facts
from spark_roc._kernels.pieces import FACTS, from_rows
from spark_roc._model.errors import ShortcutError
from tests.cases import RULES
from tests.kernels.harness import fed, found_in, measured, planned
from tests.support import INF, close

SHAPES = {
    "distinct": lambda scores, random: scores,
    "tied": lambda scores, random: scores.round(2),
    "crowded": lambda scores, random: 0.3 + scores * 1e-15,
    "one huge tie": lambda scores, random: np.where(random.random(len(scores)) < 0.7, 0.5, scores),
    "infinite": lambda scores, random: np.where(abs(scores) > 2.7, scores * INF, scores),
    "rising": lambda scores, random: np.sort(scores),
    "some invalid": lambda scores, random: np.where(random.random(len(scores)) < 0.1, None, scores),
}


def drawn(shape, seed, rows=3000):
    random = np.random.default_rng(seed)
    labels = random.random(rows) < random.choice([0.003, 0.03])
    labels[-1] = True
    scores = SHAPES[shape](random.normal(labels * random.choice([-1, 2, 6])), random)
    return [(score, int(label), 1, 0, 0, None) for score, label in zip(scores.tolist(), labels, strict=True)]


def counted(read, tasks):
    sent = [batch for rows in tasks for batch in read.on_executor([fed(rows, read.settings)])]
    facts, pieces = Facts(1), list(from_rows(rare.add_up(sent)))
    for piece in pieces[:-1]:
        assert piece.address == FACTS
        facts.add(piece.body)
    return pickle.loads(pieces[-1].body), facts


def without_shuffle(summary, rows, edges=200):
    sample = np.array([-row[0] for row in rows[:300] if row[0] is not None])
    first = rare.first_read(summary.settings, sample, edges)
    gathered, facts = counted(first, [rows[:1], rows[1:]])
    second = rare.second_read(first, gathered)
    counts, again = counted(second, [rows[:1000], rows[1000:]])
    assert again.checksum == facts.checksum
    return found_in(rare.finished(summary, second, counts, gathered["kept"], facts)), counts


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("points", [0, 2, 16])
def test_every_table_is_that_of_a_whole_sort(shape, points):
    for seed in range(2):
        rows = drawn(shape, seed * 100 + points)
        rules = [*RULES, "threshold=0.3", f"threshold={rows[5][0] or 1}", "threshold=-99", "cost=0:1", "fpr=1"]
        rules += [f"threshold={step / 4}" for step in range(-8, 9)]
        reverse = {"lower_is_positive": "score"} if seed else {}
        run = planned(rows, 4, points=points, at=list(dict.fromkeys(rules)), max_fpr=0.07, **reverse)
        found, counts = without_shuffle(run.summary, rows)
        (summary, *tables), (expected, *expected_tables) = found.figures(), measured(run, [rows]).figures()
        assert vars(summary) == pytest.approx(vars(expected), abs=1e-12)
        assert tables == expected_tables
        assert len(counts["kept"]) < len(rows) / 2 or shape == "rising"


def test_it_agrees_with_scikit_learn():
    rows = drawn("distinct", 1)
    scores, labels, *_ = zip(*rows, strict=True)
    summary = without_shuffle(planned(rows, 1, points=10).summary, rows)[0].figures()[0]
    assert summary.auc == close(roc_auc_score(labels, scores))
    assert summary.average_precision == close(average_precision_score(labels, scores))


@pytest.mark.parametrize(
    ("most_bytes", "points", "reason"),
    [(40, 10, "more positives"), (1000, 100, "too many negatives"), (10**6, 1000, "few distinct scores")],
)
def test_it_gives_up_past_its_cap_or_where_the_curve_might_be_whole(monkeypatch, most_bytes, points, reason):
    monkeypatch.setattr(rare, "MOST_BYTES", most_bytes)
    rows = [(at * 0.37 % 1 + at * 1e-6, int(at % 100 == 0), 1, 0, 0, None) for at in range(3000)]
    with pytest.raises(ShortcutError, match=reason):
        without_shuffle(planned(rows, 1, points=points).summary, rows)
