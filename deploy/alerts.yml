# Prometheus alert rules. They expect every node of one installation to be
# scraped under the job name "rollupd".
groups:
  - name: rollupd
    rules:
      - alert: RollupdNodeDown
        expr: up{job="rollupd"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Start it again on its own data folder."

      - alert: RollupdStoreDown
        expr: rollupd_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.store }}. rollupd status gives the cause."

      - alert: RollupdNoWorker
        # A node that cannot reach Redis does not know of the others.
        expr: max by (job) (rollupd_live_workers and on (job, instance) rollupd_store_up{store="redis"} == 1) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No node is counting events. Start one with the worker role.

      - alert: RollupdCountingLags
        expr: histogram_quantile(0.99, sum by (job, le) (rate(rollupd_lag_seconds_bucket[5m]))) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Events wait over a minute to be counted. Add workers or Redis shards.

      - alert: RollupdCheckpointLate
        expr: max by (job) (rollupd_checkpoint_age_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Counted events are not reaching SQL. Check the database, and that a reconciler runs.

      - alert: RollupdJournalFilling
        expr: rollupd_journal_bytes / (rollupd_journal_max_bytes > 0) > 0.5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The journal of {{ $labels.instance }} is over half full. Once full, it refuses events."

      - alert: RollupdRefusingEvents
        expr: rate(rollupd_events_refused_total{reason="unavailable"}[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot keep events. Check its disk and journal."

      - alert: RollupdJournalDamaged
        expr: rollupd_journal_damaged_files > 0
        labels: { severity: critical }
        annotations:
          summary: "The journal of {{ $labels.instance }} is damaged, and events may be lost. See rollupd status."

      - alert: RollupdNodeVanished
        expr: max by (job) (rollupd_vanished_nodes) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A node is gone, and its journal may hold events. Start it again on its own data folder.

      - alert: RollupdRedisFilling
        expr: max by (job) (rollupd_redis_memory_ratio) > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis is near its maxmemory. Raise it, or lower --max-ids or --redis-retention.

      - alert: RollupdSeriesHalted
        expr: max by (job) (rollupd_halted_series) > 0
        labels: { severity: critical }
        annotations:
          summary: A series has stopped counting until an operator decides. See rollupd status.

      - alert: RollupdWorkStuck
        expr: max by (job, work) (rollupd_stuck_work{work!="deliver to webhooks"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'The work "{{ $labels.work }}" makes no progress. rollupd status gives the cause and the way out.'

      - alert: RollupdWebhookFailing
        expr: max by (job) (rollupd_stuck_work{work="deliver to webhooks"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A webhook keeps failing, so its notifications do not arrive. See rollupd status.

      - alert: RollupdEventsRejected
        expr: sum by (job) (increase(rollupd_events_rejected_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Accepted events could not be counted. See the series' rejects.

      - alert: RollupdAuditDiffers
        expr: max by (job) (rollupd_last_audit_differences) > 0
        labels: { severity: warning }
        annotations:
          summary: The latest audit found differences. Read its report.

      - alert: RollupdAuditOverdue
        # The default schedule is daily.
        expr: time() - max by (job) (rollupd_last_audit_timestamp_seconds) > 2 * 86400
        labels: { severity: warning }
        annotations:
          summary: No audit has finished for two days. Check that a reconciler runs.
