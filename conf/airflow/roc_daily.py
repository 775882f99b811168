"""Each day: gate the newest scores, which have no labels yet, and the week whose labels have just arrived.

The paths are DAG params: change their defaults here, or override them for a manual run.
"""

import re
from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, BaseHook, CronTriggerTimetable, Param
from airflow.sdk.definitions.retry_policy import RetryDecision, RetryPolicy

CONNECTION = "spark_default"
# With one slot, no task merges a day that is being written, and a backfill evaluates its waiting days before it
# merges any. max_active_runs would not do: a backfill has a limit of its own.
POOL = "spark_roc"
WINDOW_DAYS = 7
WEEKLY_ROC = Asset("spark_roc_weekly")


class RetryOnlySystemFailures(RetryPolicy):
    """Status 2 is bad input and 3 a missed gate: trying again gives the same."""

    def evaluate(self, exception, try_number, max_tries, context=None):
        if final := re.search(r"(?:Error code|spark exit code) is: ([23])\b", str(exception)):
            return RetryDecision.fail(f"spark-roc exited with status {final[1]}")
        return RetryDecision.default()


def day(dag_run, params, days_before=0):
    """The newest day that has labels. A rerun keeps it. A manual run may have no logical date."""
    if params["day"]:
        last = datetime.fromisoformat(params["day"])
    else:
        last = (dag_run.logical_date or dag_run.run_after).astimezone(UTC) - timedelta(days=1 + params["lag_days"])
    return (last - timedelta(days=days_before)).date().isoformat()


def submit(job, *arguments, task_id=None, **more):
    return SparkSubmitOperator(
        task_id=task_id or job,
        name=f"spark-roc {job}",
        conn_id=CONNECTION,
        pool=POOL,
        application=f"{{{{ params.home }}}}/jobs/{job}.py",
        py_files="{{ params.home }}/dist/spark_roc.zip",
        application_args=list(arguments),
        # The report is a local file, and YARN's cluster mode would lose the exit status.
        deploy_mode="client",
        # Without its connection the operator would quietly submit to YARN.
        pre_execute=lambda _: BaseHook.get_connection(CONNECTION),
        **more,
    )


with DAG(
    "roc_daily",
    # With `create_cron_data_intervals` on, a bare cron string would give each run the day before.
    schedule=CronTriggerTimetable("0 6 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5), "retry_policy": RetryOnlySystemFailures()},
    user_defined_macros={"day": day},
    params={
        "home": Param("/opt/spark-roc", type="string", description="Holds jobs/ and dist/ (see `make dist`)"),
        "scores": Param("/data/scores", type="string", description="Holds one folder date=YYYY-MM-DD a day"),
        "results": Param("/data/roc", type="string", description="Gets unlabelled/, daily/ and weekly/"),
        "reports": Param("/data/roc-reports", type="string", description="A folder on the Airflow worker"),
        "label": Param("label", type="string"),
        "score": Param("score", type="string"),
        "reference": Param(
            "/data/roc/reference", type="string", description="A good time, by buckets, at the threshold"
        ),
        "threshold": Param(0.5, type="number", description="The one that is deployed"),
        "min_auc": Param(0.7, type="number", minimum=0, maximum=1),
        "max_drop": Param(0.02, type="number", minimum=0, maximum=1, description="Below the reference's AUC"),
        "max_recall_drop": Param(0.05, type="number", minimum=0, maximum=1, description="At the threshold"),
        "max_alert_change": Param(0.02, type="number", minimum=0, maximum=1, description="Of the share flagged"),
        "max_psi": Param(0.25, type="number", minimum=0),
        "lag_days": Param(0, type="integer", minimum=0, description="Days to wait for labels that arrive late"),
        "day": Param(None, type=["null", "string"], format="date", description="In place of yesterday less the lag"),
    },
) as dag:
    DAY = "{{ day(dag_run, params) }}"
    WEEK = f"{{{{ params.results }}}}/weekly/{DAY}"
    days = [f"{{{{ params.results }}}}/daily/{{{{ day(dag_run, params, {ago}) }}}}" for ago in range(WINDOW_DAYS)]

    NEWEST = "{{ day(dag_run, params, -params.lag_days) }}"
    AT = "--at=threshold={{ params.threshold }}"

    # It stands apart, so that a missed gate here does not hold up the labelled day.
    submit(
        "evaluate",
        f"--input={{{{ params.scores }}}}/date={NEWEST}",
        "--no-label",
        "--score={{ params.score }}",
        AT,
        f"--tag=day={NEWEST}",
        "--allow-empty",
        "--reference={{ params.reference }}",
        "--max-psi={{ params.max_psi }}",
        "--max-drop=alert_rate={{ params.max_alert_change }}",
        "--max-rise=alert_rate={{ params.max_alert_change }}",
        f"--output={{{{ params.results }}}}/unlabelled/{NEWEST}",
        "--overwrite",
        f"--report={{{{ params.reports }}}}/{NEWEST}-unlabelled.html",
        task_id="unlabelled",
    )
    evaluate = submit(
        "evaluate",
        f"--input={{{{ params.scores }}}}/date={DAY}",
        "--label={{ params.label }}",
        "--score={{ params.score }}",
        "--method=bucket",
        AT,
        f"--tag=day={DAY}",
        "--allow-empty",
        f"--output={days[0]}",
        "--overwrite",
    )
    # A day has one folder, so it counts once however often it is run. A week is tagged with its last day.
    merge = submit(
        "merge",
        *(f"--input={folder}" for folder in days),
        "--skip-missing",
        AT,
        f"--tag=day={DAY}",
        "--reference={{ params.reference }}",
        f"--output={WEEK}",
        "--overwrite",
    )
    # The gates are applied after the page is written, so a miss has its report but publishes nothing.
    report = submit(
        "report",
        f"--input={WEEK}",
        f"--report={{{{ params.reports }}}}/{DAY}.html",
        "--min-auc={{ params.min_auc }}",
        "--max-drop={{ params.max_drop }}",
        "--max-drop=tpr={{ params.max_recall_drop }}",
        "--max-psi={{ params.max_psi }}",
        outlets=[WEEKLY_ROC],
    )
    evaluate >> merge >> report
