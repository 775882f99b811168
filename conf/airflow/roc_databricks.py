"""Each day: start the monitoring job that the bundle in conf/databricks deploys, on yesterday and the newest labels."""

from datetime import UTC, datetime

from airflow.providers.databricks.operators.databricks import DatabricksRunNowOperator
from airflow.sdk import DAG, CronTriggerTimetable, Param

DAY = "{{ ((dag_run.logical_date or dag_run.run_after) - macros.timedelta(days=1 + params.lag_days)).date() }}"
YESTERDAY = "{{ ((dag_run.logical_date or dag_run.run_after) - macros.timedelta(days=1)).date() }}"

with DAG(
    "roc_databricks",
    # With `create_cron_data_intervals` on, a bare cron string would give each run the day before.
    schedule=CronTriggerTimetable("0 6 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    params={
        "table": Param("main.default.scores", type="string"),
        "results": Param("/Volumes/main/default/roc", type="string"),
        "reference": Param("/Volumes/main/default/roc/reference", type="string"),
        "lag_days": Param(0, type="integer", minimum=0, description="Days to wait for labels that arrive late"),
    },
) as dag:
    DatabricksRunNowOperator(
        task_id="evaluate",
        job_name="spark-roc-monitor",
        job_parameters={
            "table": "{{ params.table }}",
            "day": DAY,
            "unlabelled_day": YESTERDAY,
            "results": "{{ params.results }}",
            "reference": "{{ params.reference }}",
        },
        forward_dag_params=False,  # the job knows no `lag_days`
    )
