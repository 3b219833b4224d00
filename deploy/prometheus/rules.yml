# `team` routes an alert: `engineer` answers for a building, `operator` for the service.
groups:
  # These follow the service's own alerts, which already allow for weather, shaking and noise.
  # `partly_checked` is the ordinary state of a building with few sensors, so no rule fires on it.
  - name: storeywatch-structures
    rules:
      # While the service cannot be read, the last value is held: an outage resolves nothing.
      - record: structure:storeywatch_alerts_firing:held
        expr: |
          max by (structure, kind, severity, storeys) (storeywatch_alerts_firing)
          or (structure:storeywatch_alerts_firing:held unless on () storeywatch_store_up == 1)

      - alert: StoreyDamaged
        expr: structure:storeywatch_alerts_firing:held{kind="damage"}
        labels: {team: engineer}
        annotations:
          summary: >-
            {{ $labels.structure }} has {{ if $labels.storeys }}lost stiffness in storey
            {{ $labels.storeys }}{{ else }}changed, and no storey can be named{{ end }}

      - alert: DriftExceeded
        expr: structure:storeywatch_alerts_firing:held{kind="drift"}
        labels: {team: engineer}
        annotations:
          summary: "{{ $labels.structure }} passed its drift limit in storey {{ $labels.storeys }}"

      - alert: ShakingUnjudged
        expr: structure:storeywatch_alerts_firing:held{kind="event"}
        labels: {team: engineer}
        annotations:
          summary: "{{ $labels.structure }} was shaken strongly, and could not be cleared"

      - alert: ResponseAbnormal
        expr: structure:storeywatch_alerts_firing:held{kind="residual"}
        labels: {team: engineer}
        annotations:
          summary: "{{ $labels.structure }} is not moving as it did when healthy"

      - alert: SensorFaulty
        expr: structure:storeywatch_alerts_firing:held{kind="sensor"}
        labels: {team: engineer}
        annotations:
          summary: "{{ $labels.structure }} has a faulty sensor"

      - alert: SensorsSilent
        expr: structure:storeywatch_alerts_firing:held{kind="silence"}
        labels: {team: engineer}
        annotations:
          summary: "Sensors of {{ $labels.structure }} have stopped sending"

      - alert: ClockWrong
        expr: structure:storeywatch_alerts_firing:held{kind="clock"}
        labels: {team: engineer}
        annotations:
          summary: "A sensor's clock at {{ $labels.structure }} is wrong"

      # So that no kind of alert goes unheard. StructureNotAssessed stands for `unassessed`.
      - alert: OtherAlert
        expr: |
          structure:storeywatch_alerts_firing:held{
            kind!~"damage|drift|event|residual|sensor|silence|clock|unassessed", severity!="info"
          }
        labels: {team: engineer}
        annotations:
          summary: "{{ $labels.structure }} has an alert of the kind {{ $labels.kind }}"

      - alert: StructureNotAssessed
        expr: |
          max by (structure) (storeywatch_assessment_status{status="assessed"}) == 0
          unless on (structure) storeywatch_structure_info{recording="triggered"}
        for: 30m
        labels: {team: engineer, severity: warning}
        annotations:
          summary: "{{ $labels.structure }} has had no current result for 30 minutes"
          description: Damage would go unseen. The console gives the reason.

  - name: storeywatch-service
    rules:
      # For a dead man's switch, which pages when this stops arriving.
      - alert: Heartbeat
        expr: min(storeywatch_workers{role=~"predict|refit|notify"}) > 0
        labels: {severity: none}
        annotations:
          summary: storeywatch, Redis, Prometheus and Alertmanager are running

      - alert: MonitorDown
        expr: absent(storeywatch_store_up == 1)
        for: 1m
        labels: {team: operator, severity: critical}
        annotations:
          summary: No building is being watched
          description: The API or Redis does not answer, or Prometheus's token is refused.

      - alert: MonitorQuiet
        expr: time() - max(storeywatch_last_heard_timestamp_seconds) > 300
        labels: {team: operator, severity: critical}
        annotations:
          summary: The monitor has gone quiet
          description: No samples of any building have been read for 5 minutes.

      - alert: WorkerMissing
        expr: max by (role) (storeywatch_workers) == 0
        for: 1m
        labels: {team: operator, severity: critical}
        annotations:
          summary: "No {{ $labels.role }} process is running"

      - alert: PredictionLagging
        expr: max(storeywatch_lag_seconds) > 30
        for: 2m
        labels: {team: operator, severity: critical}
        annotations:
          summary: Samples wait over 30 s for a predictor, and so do their alerts
          description: Add predict processes.

      - alert: RefitsBehind
        expr: max(increase(storeywatch_windows_skipped_total[10m])) > 0
        for: 30m
        labels: {team: operator, severity: warning}
        annotations:
          summary: Routine windows keep being skipped
          description: Add refit processes, or raise monitor.every.

      - alert: WebhooksFailing
        expr: max(increase(storeywatch_deliveries_total{outcome=~"retrying|abandoned"}[15m])) > 0
        for: 16m  # longer than the range, which a single failed attempt fills
        labels: {team: operator, severity: critical}
        annotations:
          summary: A receiver is not taking its alerts
          description: GET /v1/deliveries names it.

      - alert: StoreNearlyFull
        expr: max(storeywatch_store_used_bytes / (storeywatch_store_limit_bytes > 0)) > 0.85
        for: 2m
        labels: {team: operator, severity: critical}
        annotations:
          summary: Redis is over 85% full, and refuses samples when it is full
          description: Give it more memory, or lower monitor.retention.

      - alert: ProcessRestarting
        expr: max by (process) (increase(storeywatch_restarts_total[15m])) > 2
        labels: {team: operator, severity: warning}
        annotations:
          summary: "The {{ $labels.process }} process keeps dying"

      - alert: MqttSessionLost
        expr: max(increase(storeywatch_mqtt_sessions_lost_total[1h])) > 0
        labels: {team: operator, severity: warning}
        annotations:
          summary: The broker forgot the session, and the frames that it had queued
          description: Turn on the broker's persistence.

      - alert: AnalysisFailing
        expr: max(increase(storeywatch_structure_failures_total[15m])) > 0
        labels: {team: operator, severity: warning}
        annotations:
          summary: The analysis of a structure failed, and the log has the cause

      - alert: ArchiveFailing
        expr: max(increase(storeywatch_archive_failures_total[1h])) > 0
        labels: {team: operator, severity: critical}
        annotations:
          summary: An event's record could not be archived
          description: Check the archive's disk before Redis trims the samples.
