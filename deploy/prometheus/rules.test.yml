# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy service, with a partly checked building, raises only the heartbeat
    interval: 1m
    input_series:
      - {series: storeywatch_store_up, values: 1x60}
      - {series: 'storeywatch_workers{role="predict"}', values: 1x60}
      - {series: 'storeywatch_assessment_status{structure="a",status="assessed"}', values: 1x9 0x20 1x30}
      - {series: 'storeywatch_condition{structure="a",condition="partly_checked"}', values: 1x60}
      - {series: 'storeywatch_last_heard_timestamp_seconds{structure="a"}', values: 0+60x60}
      - {series: 'storeywatch_last_heard_timestamp_seconds{structure="b"}', values: 0x60}
      - {series: 'storeywatch_assessment_status{structure="c",status="assessed"}', values: 0x60}
      - {series: 'storeywatch_structure_info{structure="c",recording="triggered"}', values: 1x60}
      - {series: storeywatch_lag_seconds, values: 0 45 0x58}
      - {series: storeywatch_windows_skipped_total, values: 0x4 20x55}
      - {series: 'storeywatch_deliveries_total{outcome="delivered"}', values: 0+1x60}
      - {series: 'storeywatch_deliveries_total{outcome="retrying"}', values: 0x4 1x55}
      - {series: 'storeywatch_restarts_total{process="api"}', values: 0x4 1x55}
      - {series: storeywatch_store_used_bytes, values: 900x60}
      - {series: storeywatch_store_limit_bytes, values: 0x60}
    promql_expr_test:
      - expr: max by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples: [{labels: '{alertname="Heartbeat"}', value: 1}]

  - name: damage names its storeys, outlasts an outage, and resolves with the service's alert
    interval: 1m
    input_series:
      - {series: storeywatch_store_up, values: 1 1 1 0x9 stale _x10 1x10}
      - series: 'storeywatch_alerts_firing{structure="a",kind="damage",severity="critical",storeys="3-4"}'
        values: _ 1 1 stale _x20 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: StoreyDamaged
        exp_alerts:
          - exp_labels: {structure: a, kind: damage, severity: critical, storeys: 3-4, team: engineer}
            exp_annotations:
              summary: a has lost stiffness in storey 3-4
      - {eval_time: 26m, alertname: StoreyDamaged, exp_alerts: []}
    promql_expr_test:
      - expr: sum(count_over_time(ALERTS{alertname="StoreyDamaged"}[1h]))
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 25}]
      - expr: sum(count_over_time(ALERTS{alertname="MonitorDown",alertstate="firing"}[1h]))
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 20}]

  - name: a change with no storey says so, and a lost MQTT session is raised
    interval: 1m
    input_series:
      - {series: 'storeywatch_alerts_firing{structure="a",kind="damage",severity="warning"}', values: 1x2}
      - {series: storeywatch_mqtt_sessions_lost_total, values: 0 1 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: StoreyDamaged
        exp_alerts:
          - exp_labels: {structure: a, kind: damage, severity: warning, team: engineer}
            exp_annotations:
              summary: a has changed, and no storey can be named
    promql_expr_test:
      - expr: count(ALERTS{alertname="MqttSessionLost"})
        eval_time: 2m
        exp_samples: [{labels: "{}", value: 1}]

  - name: every other kind of alert is passed on with its severity
    interval: 1m
    input_series:
      - {series: storeywatch_store_up, values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="drift",severity="critical"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="event",severity="critical"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="clock",severity="warning"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="service",severity="warning"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="felt",severity="info"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="residual",severity="warning"}', values: 2x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="sensor",severity="warning"}', values: 1x30}
      - {series: 'storeywatch_alerts_firing{structure="a",kind="silence",severity="warning"}', values: 1x30}
      - {series: 'storeywatch_assessment_status{structure="a",status="assessed"}', values: 0x30}
    promql_expr_test:
      - expr: max by (alertname, severity) (ALERTS{alertstate="firing",team="engineer",structure="a"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="DriftExceeded",severity="critical"}', value: 1}
          - {labels: '{alertname="ShakingUnjudged",severity="critical"}', value: 1}
          - {labels: '{alertname="ClockWrong",severity="warning"}', value: 1}
          - {labels: '{alertname="OtherAlert",severity="warning"}', value: 1}
          - {labels: '{alertname="ResponseAbnormal",severity="warning"}', value: 1}
          - {labels: '{alertname="SensorFaulty",severity="warning"}', value: 1}
          - {labels: '{alertname="SensorsSilent",severity="warning"}', value: 1}
          - {labels: '{alertname="StructureNotAssessed",severity="warning"}', value: 1}

  - name: each trouble of the service is raised, and a missing worker stops the heartbeat
    interval: 1m
    input_series:
      - {series: storeywatch_store_up, values: 1x40}
      - {series: 'storeywatch_workers{role="predict"}', values: 1x40}
      - {series: 'storeywatch_workers{role="notify"}', values: 0x40}
      - {series: 'storeywatch_last_heard_timestamp_seconds{structure="a"}', values: 0x40}
      - {series: storeywatch_lag_seconds, values: 0+60x40}
      - {series: storeywatch_windows_skipped_total, values: 0+1x40}
      - {series: 'storeywatch_deliveries_total{outcome="retrying"}', values: 0x8 1x9 2x9 3x9 4x9}
      - {series: 'storeywatch_restarts_total{process="refit"}', values: 0+1x40}
      - {series: storeywatch_structure_failures_total, values: 0x35 1x4}
      - {series: storeywatch_archive_failures_total, values: 0x35 1x4}
      - {series: storeywatch_store_used_bytes, values: 900x40}
      - {series: storeywatch_store_limit_bytes, values: 1000x40}
    promql_expr_test:
      - expr: max by (alertname, team) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="MonitorQuiet",team="operator"}', value: 1}
          - {labels: '{alertname="WorkerMissing",team="operator"}', value: 1}
          - {labels: '{alertname="PredictionLagging",team="operator"}', value: 1}
          - {labels: '{alertname="RefitsBehind",team="operator"}', value: 1}
          - {labels: '{alertname="WebhooksFailing",team="operator"}', value: 1}
          - {labels: '{alertname="StoreNearlyFull",team="operator"}', value: 1}
          - {labels: '{alertname="ProcessRestarting",team="operator"}', value: 1}
          - {labels: '{alertname="AnalysisFailing",team="operator"}', value: 1}
          - {labels: '{alertname="ArchiveFailing",team="operator"}', value: 1}
