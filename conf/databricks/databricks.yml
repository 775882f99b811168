# From this folder: databricks bundle deploy, then databricks bundle run serverless (or job_cluster, or monitor).
# Checked offline only: it has not run in a workspace.

bundle:
  name: spark-roc

sync:
  paths: [../..]

artifacts:
  spark_roc:
    type: whl
    path: ../..
    build: python3 -m pip wheel --no-deps --wheel-dir dist .
    dynamic_version: true  # serverless keeps using an old wheel that has the same version

variables:
  table:
    description: The scored rows, as a Unity Catalog name
    default: main.default.scores
  output:
    description: The folder for the result
    default: /Volumes/main/default/roc/latest
  results:
    description: Gets unlabelled/, daily/, weekly/ and reports/ from the job monitor
    default: /Volumes/main/default/roc
  reference:
    description: A bucket result from a good time, evaluated at the deployed threshold
    default: /Volumes/main/default/roc/reference
  tables:
    description: How the names start of the tables that monitor writes for dashboards
    default: main.default.roc
  node_type:
    description: The job cluster's machines; the default is for AWS
    default: m6id.xlarge

resources:
  jobs:
    serverless:
      name: spark-roc-serverless
      parameters: &parameters
        - {name: table, default: "${var.table}"}
        - {name: where, default: "true"}
        - {name: label, default: label}
        - {name: score, default: score}
        - {name: method, default: exact}
        - {name: output, default: "${var.output}"}
      environments:
        - environment_key: default
          spec:
            environment_version: "4"
            # Never with the extra `spark`: installing pyspark breaks the session.
            dependencies: [../../dist/*.whl]
      tasks:
        - task_key: evaluate
          environment_key: default
          disable_auto_optimization: true  # or it runs again after a missed gate
          python_wheel_task: &evaluate
            package_name: spark_roc
            entry_point: spark-roc
            parameters:
              - evaluate
              - --table={{job.parameters.table}}
              - --where={{job.parameters.where}}
              - --label={{job.parameters.label}}
              - --score={{job.parameters.score}}
              - --method={{job.parameters.method}}
              - --output={{job.parameters.output}}
              - --overwrite

    job_cluster:
      name: spark-roc-job-cluster
      parameters: *parameters
      job_clusters:
        - job_cluster_key: main
          new_cluster:
            spark_version: 17.3.x-scala2.13
            node_type_id: ${var.node_type}
            num_workers: 4
            data_security_mode: SINGLE_USER
            spark_conf:  # conf/spark.properties gives the reasons
              spark.sql.ansi.enabled: "true"
              spark.sql.execution.arrow.maxBytesPerBatch: "2147483647"
              spark.sql.codegen.aggregate.fastHashMap.capacityBit: "18"
              spark.sql.legacy.javaCharsets: "true"
      tasks:
        - task_key: evaluate
          job_cluster_key: main
          libraries:
            - whl: ../../dist/*.whl
          python_wheel_task: *evaluate

    monitor:
      name: spark-roc-monitor
      max_concurrent_runs: 1  # so that no week merges a day that is being written
      queue: {enabled: true}
      parameters:
        - {name: table, default: "${var.table}"}
        - {name: date_column, default: date}
        - {name: day, default: "{{job.start_time.iso_date}}"}  # the newest that has its labels
        - {name: unlabelled_day, default: "{{job.start_time.iso_date}}"}
        - {name: label, default: label}
        - {name: score, default: score}
        - {name: results, default: "${var.results}"}
        - {name: reference, default: "${var.reference}"}
        - {name: tables, default: "${var.tables}"}
        - {name: threshold, default: "0.5"}  # the one that is deployed
        - {name: max_drop, default: "0.02"}
        - {name: max_recall_drop, default: "0.05"}
        - {name: max_alert_change, default: "0.02"}
        - {name: max_psi, default: "0.25"}
      environments:
        - environment_key: default
          spec:
            environment_version: "4"
            dependencies: [../../dist/*.whl, plotly, jinja2]
      tasks:
        - task_key: unlabelled
          environment_key: default
          disable_auto_optimization: true
          python_wheel_task:
            package_name: spark_roc
            entry_point: spark-roc
            parameters:
              - evaluate
              - --table={{job.parameters.table}}
              - --where={{job.parameters.date_column}} = DATE '{{job.parameters.unlabelled_day}}'
              - --no-label
              - --score={{job.parameters.score}}
              - --at=threshold={{job.parameters.threshold}}
              - --tag=day={{job.parameters.unlabelled_day}}
              - --allow-empty
              - --reference={{job.parameters.reference}}
              - --max-psi={{job.parameters.max_psi}}
              - --max-drop=alert_rate={{job.parameters.max_alert_change}}
              - --max-rise=alert_rate={{job.parameters.max_alert_change}}
              - --output={{job.parameters.results}}/unlabelled/{{job.parameters.unlabelled_day}}
              - --output-table={{job.parameters.tables}}_unlabelled
              - --overwrite
        - task_key: day
          environment_key: default
          disable_auto_optimization: true
          python_wheel_task:
            package_name: spark_roc
            entry_point: spark-roc
            parameters:
              - evaluate
              - --table={{job.parameters.table}}
              - --where={{job.parameters.date_column}} = DATE '{{job.parameters.day}}'
              - --label={{job.parameters.label}}
              - --score={{job.parameters.score}}
              - --method=bucket
              - --at=threshold={{job.parameters.threshold}}
              - --tag=day={{job.parameters.day}}
              - --allow-empty
              - --output={{job.parameters.results}}/daily/{{job.parameters.day}}
              - --overwrite
        - task_key: week
          depends_on: [{task_key: day}]
          environment_key: default
          disable_auto_optimization: true
          python_wheel_task:
            package_name: spark_roc
            entry_point: spark-roc
            parameters:
              - merge
              - --input={{job.parameters.results}}/daily/*
              - --folder-tag=day
              - --where=datediff(DATE '{{job.parameters.day}}', day) BETWEEN 0 AND 6
              - --tag=day={{job.parameters.day}}
              - --at=threshold={{job.parameters.threshold}}
              - --reference={{job.parameters.reference}}
              - --max-drop={{job.parameters.max_drop}}
              - --max-drop=tpr={{job.parameters.max_recall_drop}}
              - --max-psi={{job.parameters.max_psi}}
              - --output={{job.parameters.results}}/weekly/{{job.parameters.day}}
              - --output-table={{job.parameters.tables}}_weekly
              - --overwrite
              - --report={{job.parameters.results}}/reports/{{job.parameters.day}}.html

targets:
  default:
    default: true
