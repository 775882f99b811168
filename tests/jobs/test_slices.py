"""Slices, amounts and paired tests from a `--config` file, as a job prints and writes them."""

from tests.support import FLIGHTS, close

CONFIG = """
label = "late"
baseline = "linear"
score = "boosted"
invalid = "drop"
slices = ["origin", ["origin", "carrier"]]
at = ["alerts=2000"]
amount = "minutes"
shared_threshold = true
[column]
minutes = "greatest(dep_delay, 0)"
"""


def test_a_comparison_by_slices(job, tmp_path):
    (config := tmp_path / "job.toml").write_text(CONFIG)
    done = job("compare", "--input", FLIGHTS, "--config", config, "--report", tmp_path / "report.html")
    assert done.status == 0, done.error
    assert set(done.table("gaps")["slice"]) == {"origin", "origin, carrier"}
    points = done.table("operating_points").query("score_column == 'boosted'")
    (pooled,) = points[points["is_overall"]].itertuples()
    for _, own in points.groupby("slice"):
        assert (own["alerts"].sum(), own["amount_tp"].sum()) == close((pooled.alerts, pooled.amount_tp))

    (test,) = done.table("metric_comparison").query("is_overall and metric == 'tpr'").itertuples()
    (line,) = (line for line in done.out.splitlines() if line.split()[2:3] == ["recall"] and "boosted" in line)
    assert line.split()[3:5] == [f"{test.value:.1%}", f"{test.reference_value:.1%}"]
    assert (test.p_value < 0.05, line.endswith("significantly better")) == (True, True)
    page = (tmp_path / "report.html").read_text()
    assert ("origin=EWR, carrier=UA" in page, "carrier=null" in page) == (True, False)
