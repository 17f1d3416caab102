# Run with: promtool test rules deploy/alerts_test.yml
# In each test the system is healthy for ten minutes, and then it is not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="rollupd",instance="a"}', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: RollupdNodeDown, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdNodeDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd, instance: a }
            exp_annotations:
              summary: a does not answer. Start it again on its own data folder.

  - interval: 1m
    input_series:
      - { series: 'rollupd_store_up{job="rollupd",instance="a",store="sql"}', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: RollupdStoreDown, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdStoreDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd, instance: a, store: sql }
            exp_annotations:
              summary: a cannot use sql. rollupd status gives the cause.

  - interval: 1m
    input_series:
      - { series: 'rollupd_live_workers{job="rollupd",instance="a"}', values: 1x10 0x30 }
      - { series: 'rollupd_store_up{job="rollupd",instance="a",store="redis"}', values: 1x10 1x30 }
    alert_rule_test:
      - { alertname: RollupdNoWorker, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdNoWorker
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd }
            exp_annotations:
              summary: No node is counting events. Start one with the worker role.

  - interval: 1m
    input_series:
      - { series: 'rollupd_lag_seconds_bucket{job="rollupd",instance="a",le="60"}', values: 0+100x10 1000x30 }
      - { series: 'rollupd_lag_seconds_bucket{job="rollupd",instance="a",le="300"}', values: 0+100x41 }
      - { series: 'rollupd_lag_seconds_bucket{job="rollupd",instance="a",le="+Inf"}', values: 0+100x41 }
    alert_rule_test:
      - { alertname: RollupdCountingLags, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdCountingLags
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: Events wait over a minute to be counted. Add workers or Redis shards.

  - interval: 1m
    input_series:
      - { series: 'rollupd_checkpoint_age_seconds{job="rollupd",instance="a"}', values: 2x10 90x30 }
    alert_rule_test:
      - { alertname: RollupdCheckpointLate, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdCheckpointLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd }
            exp_annotations:
              summary: Counted events are not reaching SQL. Check the database, and that a reconciler runs.

  - interval: 1m
    input_series:
      - { series: 'rollupd_journal_bytes{job="rollupd",instance="a"}', values: 40x10 60x30 }
      - { series: 'rollupd_journal_max_bytes{job="rollupd",instance="a"}', values: 100x10 100x30 }
    alert_rule_test:
      - { alertname: RollupdJournalFilling, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdJournalFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd, instance: a }
            exp_annotations:
              summary: The journal of a is over half full. Once full, it refuses events.

  - interval: 1m
    input_series:
      - { series: 'rollupd_events_refused_total{job="rollupd",instance="a",reason="unavailable"}', values: 0x10 5+5x30 }
      - { series: 'rollupd_events_refused_total{job="rollupd",instance="a",reason="throttled"}', values: 0+5x41 }
    alert_rule_test:
      - { alertname: RollupdRefusingEvents, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdRefusingEvents
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd, instance: a, reason: unavailable }
            exp_annotations:
              summary: a cannot keep events. Check its disk and journal.

  - interval: 1m
    input_series:
      - { series: 'rollupd_journal_damaged_files{job="rollupd",instance="a"}', values: 0x10 1x30 }
    alert_rule_test:
      - { alertname: RollupdJournalDamaged, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdJournalDamaged
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd, instance: a }
            exp_annotations:
              summary: The journal of a is damaged, and events may be lost. See rollupd status.

  - interval: 1m
    input_series:
      - { series: 'rollupd_vanished_nodes{job="rollupd",instance="a"}', values: 0x10 1x30 }
    alert_rule_test:
      - { alertname: RollupdNodeVanished, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdNodeVanished
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: A node is gone, and its journal may hold events. Start it again on its own data folder.

  - interval: 1m
    input_series:
      - { series: 'rollupd_redis_memory_ratio{job="rollupd",instance="a"}', values: 0.8x10 0.9x30 }
    alert_rule_test:
      - { alertname: RollupdRedisFilling, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdRedisFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: Redis is near its maxmemory. Raise it, or lower --max-ids or --redis-retention.

  - interval: 1m
    input_series:
      - { series: 'rollupd_halted_series{job="rollupd",instance="a"}', values: 0x10 1x30 }
    alert_rule_test:
      - { alertname: RollupdSeriesHalted, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdSeriesHalted
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd }
            exp_annotations:
              summary: A series has stopped counting until an operator decides. See rollupd status.

  - interval: 1m
    input_series:
      - { series: 'rollupd_events_rejected_total{job="rollupd",instance="a"}', values: 7x10 8+1x30 }
    alert_rule_test:
      - { alertname: RollupdEventsRejected, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdEventsRejected
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: Accepted events could not be counted. See the series' rejects.

  - interval: 1m
    input_series:
      - { series: 'rollupd_last_audit_differences{job="rollupd",instance="a"}', values: 0x10 3x30 }
    alert_rule_test:
      - { alertname: RollupdAuditDiffers, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdAuditDiffers
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: The latest audit found differences. Read its report.

  - interval: 1m
    input_series:
      - { series: 'rollupd_last_audit_timestamp_seconds{job="rollupd",instance="a"}', values: -172000x41 }
    alert_rule_test:
      - { alertname: RollupdAuditOverdue, eval_time: 10m, exp_alerts: [] }
      - alertname: RollupdAuditOverdue
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: No audit has finished for two days. Check that a reconciler runs.

  - interval: 1m
    input_series:
      - { series: 'rollupd_stuck_work{job="rollupd",instance="a",work="save"}', values: _x11 3x30 }
      - { series: 'rollupd_stuck_work{job="rollupd",instance="b",work="save"}', values: _x11 3x30 }
      - { series: 'rollupd_stuck_work{job="rollupd",instance="a",work="count"}', values: _x9 1 stale }
      - { series: 'rollupd_stuck_work{job="rollupd",instance="a",work="deliver to webhooks"}', values: _x11 1x30 }
    alert_rule_test:
      - { alertname: RollupdWorkStuck, eval_time: 10m, exp_alerts: [] }
      - { alertname: RollupdWebhookFailing, eval_time: 15m, exp_alerts: [] }
      - alertname: RollupdWorkStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: rollupd, work: save }
            exp_annotations:
              summary: The work "save" makes no progress. rollupd status gives the cause and the way out.
      - alertname: RollupdWebhookFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: rollupd }
            exp_annotations:
              summary: A webhook keeps failing, so its notifications do not arrive. See rollupd status.
