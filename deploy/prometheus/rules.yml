# docs/monitoring.md explains these, and `promtool test rules rules_test.yml` tests them.
# `namespace` keeps Kubernetes deployments apart. Elsewhere no series has it.
groups:
  # These rest on saved state and not on counters, so one scrape after a verdict is enough. They
  # look 15 minutes back, which carries them over a restart or a move.
  - name: driftsieve-verdicts
    rules:
      - record: monitor_type:driftsieve_last_verdict_timestamp_seconds:max15m
        expr: max by (namespace, monitor, type) (max_over_time(driftsieve_last_verdict_timestamp_seconds[15m])) > 0
      - record: monitor_type:driftsieve_last_page_timestamp_seconds:max15m
        expr: max by (namespace, monitor, type) (max_over_time(driftsieve_last_page_timestamp_seconds[15m])) > 0
      # An incident stays open through history, so a partition must confirm it.
      - record: monitor:driftsieve_open_paged_incidents:confirmed
        expr: |
          max by (namespace, monitor) (driftsieve_open_paged_incidents)
          and max by (namespace, monitor) (driftsieve_open_attacks) > 0

      - alert: DriftsievePoisoning
        expr: |
          max without (type) (monitor_type:driftsieve_last_page_timestamp_seconds:max15m{type="poisoning"}) > time() - 900
          or max_over_time(monitor:driftsieve_open_paged_incidents:confirmed[15m]) > 0
        labels:
          page: "true"
          drill: '{{ match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}'
          severity: '{{ if match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}drill{{ else }}critical{{ end }}'
        annotations:
          summary: "{{ $labels.monitor }} is being poisoned, or just was. Train only on its clean records."
          runbook_url: docs/runbooks.md#poisoning
      - alert: DriftsievePoisoning
        expr: |
          (
            max without (type) (monitor_type:driftsieve_last_verdict_timestamp_seconds:max15m{type="poisoning"}) > time() - 900
            or max by (namespace, monitor) (max_over_time(driftsieve_open_attacks[15m])) > 0
          )
          unless on (namespace, monitor) ALERTS{alertname="DriftsievePoisoning", page="true"}
        labels:
          page: "false"
          drill: '{{ match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}'
          severity: '{{ if match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}drill{{ else }}warning{{ end }}'
        annotations:
          summary: "{{ $labels.monitor }} has a poisoning verdict, so far too weak to page."
          runbook_url: docs/runbooks.md#poisoning

      - alert: DriftsieveDrift
        expr: max without (type) (monitor_type:driftsieve_last_page_timestamp_seconds:max15m{type="drift"}) > time() - 900
        labels:
          page: "true"
          drill: '{{ match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}'
          severity: '{{ if match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}drill{{ else }}warning{{ end }}'
        annotations:
          summary: "{{ $labels.monitor }} has drifted. Retrain on its clean records."
          runbook_url: docs/runbooks.md#drift
      - alert: DriftsieveDrift
        expr: |
          max without (type) (monitor_type:driftsieve_last_verdict_timestamp_seconds:max15m{type="drift"}) > time() - 900
          unless on (namespace, monitor) ALERTS{alertname="DriftsieveDrift", page="true"}
        labels:
          page: "false"
          drill: '{{ match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}'
          severity: '{{ if match "^drill[.].+[.][0-9a-f]{8}$" $labels.monitor }}drill{{ else }}info{{ end }}'
        annotations:
          summary: "{{ $labels.monitor }} has a drift verdict, so far too weak to page."
          runbook_url: docs/runbooks.md#drift

  - name: driftsieve-health
    rules:
      # Drills come and go. Each alert on a monitor goes through this, and so leaves them out.
      - record: monitor:driftsieve_monitor_up:max
        expr: max by (namespace, monitor) (driftsieve_monitor_up{monitor!~"drill[.].+[.][0-9a-f]{8}"})
      - record: monitor:driftsieve_records:rate5m
        expr: sum by (namespace, monitor) (rate(driftsieve_records_total[5m])) and monitor:driftsieve_monitor_up:max == 1
      - record: monitor:driftsieve_dead_letters:rate5m
        expr: sum by (namespace, monitor) (rate(driftsieve_routed_records_total{route="dead-letter"}[5m]))
      - record: monitor:driftsieve_lag_offsets:sum
        expr: sum by (namespace, monitor) (driftsieve_lag_offsets or driftsieve_join_backlog_offsets{kind="record"})
      - record: monitor:driftsieve_lag_seconds:estimate
        expr: |
          monitor:driftsieve_lag_offsets:sum
          / (sum by (namespace, monitor) (deriv(driftsieve_consumed_offset[5m])) > 0)
      - record: monitor:driftsieve_lacks_labels:any
        expr: |
          group by (namespace, monitor) (
            rate(driftsieve_unlabelled_records_total[5m]) > 0
            or rate(driftsieve_join_arrived_records_total[5m]) > 0
          )

      # Down
      - alert: DriftsieveMonitorDown
        # An average, since a monitor with a fault can be up for a moment at each attempt.
        expr: |
          avg_over_time(monitor:driftsieve_monitor_up:max[2m]) < 0.5
          or (max_over_time(monitor:driftsieve_monitor_up:max[1d]) unless monitor:driftsieve_monitor_up:max)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "No agent runs {{ $labels.monitor }}."
          runbook_url: docs/runbooks.md#monitor-down
      - alert: DriftsieveNoMonitor
        expr: absent_over_time(monitor:driftsieve_monitor_up:max[1d])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Prometheus has seen no monitor."
          runbook_url: docs/runbooks.md#target-down
      - alert: DriftsieveMonitorStopped
        expr: avg_over_time(driftsieve_monitor_up[2m]) < 0.5 and on (namespace, monitor) monitor:driftsieve_monitor_up:max == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} has stopped on {{ $labels.instance }}. Other agents carry on."
          runbook_url: docs/runbooks.md#monitor-down
      - alert: DriftsieveTargetDown
        expr: up{job=~"driftsieve-(agent|verifier)"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          runbook_url: docs/runbooks.md#target-down

      # Stalled
      - alert: DriftsieveProcessStuck
        expr: driftsieve_live{job!="driftsieve-drill"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is stuck. Restart it."
          runbook_url: docs/runbooks.md#process-stuck
      - alert: DriftsieveDisconnected
        expr: |
          max by (namespace, monitor) (driftsieve_connected == 0 and driftsieve_monitor_up == 1)
          and monitor:driftsieve_monitor_up:max
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.monitor }} waits for a broker, its topic or the registry."
          runbook_url: docs/runbooks.md#disconnected
      - alert: DriftsievePartitionStuck
        expr: |
          count by (namespace, monitor) (driftsieve_lag_offsets > 0 and changes(driftsieve_consumed_offset[5m]) == 0)
          and monitor:driftsieve_monitor_up:max
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.monitor }} does not read the records that wait in {{ $value }} of its partitions."
          runbook_url: docs/runbooks.md#partition-stuck
      - alert: DriftsievePartitionHalted
        expr: |
          max by (namespace, monitor) (driftsieve_stalled_partitions{cause="state"}) > 0
          and monitor:driftsieve_monitor_up:max
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A partition of {{ $labels.monitor }} cannot resume, and waits for a reset."
          runbook_url: docs/runbooks.md#partition-halted
      - alert: DriftsievePartitionUnwatched
        expr: |
          max by (namespace, monitor) (driftsieve_stalled_partitions{cause="added"}) > 0
          and monitor:driftsieve_monitor_up:max
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The input of {{ $labels.monitor }} has new partitions, which its topics lack."
          runbook_url: docs/runbooks.md#partition-unwatched

      # Blind
      - alert: DriftsieveNoInput
        expr: |
          monitor:driftsieve_records:rate5m == 0
          unless monitor:driftsieve_dead_letters:rate5m > 0
          unless monitor:driftsieve_lag_offsets:sum > 0
          unless monitor:driftsieve_lacks_labels:any
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "No records reach {{ $labels.monitor }}."
          runbook_url: docs/runbooks.md#no-input
      - alert: DriftsieveNoLabels
        expr: monitor:driftsieve_records:rate5m == 0 and monitor:driftsieve_lacks_labels:any
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Records reach {{ $labels.monitor }}, but none gets a label."
          runbook_url: docs/runbooks.md#no-labels
      - alert: DriftsieveNotWarmedUp
        # A partition that is not in use has a ratio of 0.
        expr: min by (namespace, monitor) (driftsieve_warm_up_ratio > 0) < 1 and monitor:driftsieve_monitor_up:max
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "A partition of {{ $labels.monitor }} has had {{ $value | humanizePercentage }} of its warm-up, and judges nothing."
          runbook_url: docs/runbooks.md#not-warmed-up

      # Behind
      - alert: DriftsieveLag
        expr: monitor:driftsieve_lag_seconds:estimate > 300 and monitor:driftsieve_monitor_up:max
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} is more than five minutes behind."
          runbook_url: docs/runbooks.md#lag
      - alert: DriftsieveSnapshotOld
        expr: |
          max by (namespace, monitor) (time() - driftsieve_snapshot_timestamp_seconds)
            > 300 + 2 * max by (namespace, monitor) (driftsieve_checkpoint_interval_seconds)
          and monitor:driftsieve_monitor_up:max
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} has not saved its state for {{ $value | humanizeDuration }}."
          runbook_url: docs/runbooks.md#snapshot-old

      # Records and state
      - alert: DriftsieveDeadLetters
        expr: |
          monitor:driftsieve_dead_letters:rate5m
          / (monitor:driftsieve_dead_letters:rate5m + monitor:driftsieve_records:rate5m) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.monitor }} cannot be used."
          runbook_url: docs/runbooks.md#dead-letters
      # These two counters mostly rise as an agent starts, before its first scrape, where
      # `increase` sees nothing. So any count in a counter's first hour fires too.
      - alert: DriftsieveRecordsLost
        expr: |
          max by (namespace, monitor) (
            increase(driftsieve_lost_records_total[1h]) > 0
            or max_over_time(driftsieve_lost_records_total[1h]) > 0
              and max_over_time(driftsieve_lost_records_created[1h]) > time() - 3600
          ) and max_over_time(monitor:driftsieve_monitor_up:max[1h])
        labels: { severity: critical }
        annotations:
          summary: "Kafka deleted records before {{ $labels.monitor }} had routed them."
          runbook_url: docs/runbooks.md#records-lost
      - alert: DriftsieveStateRecovered
        expr: |
          max by (namespace, monitor, by) (
            increase(driftsieve_recoveries_total[1h]) > 0
            or max_over_time(driftsieve_recoveries_total[1h]) > 0
              and max_over_time(driftsieve_recoveries_created[1h]) > time() - 3600
          ) and on (namespace, monitor) max_over_time(monitor:driftsieve_monitor_up:max[1h])
        labels: { severity: warning }
        annotations:
          summary: "A partition of {{ $labels.monitor }} resumed without its last checkpoint, by {{ $labels.by }}."
          runbook_url: docs/runbooks.md#state-recovered

      # Workers. No verdict depends on them.
      - alert: DriftsieveNoEpsilon
        expr: |
          sum by (namespace, monitor) (rate(driftsieve_sampled_errors_total[5m])) > 0
          and sum by (namespace, monitor) (rate(driftsieve_epsilon_count[5m])) == 0
          and monitor:driftsieve_monitor_up:max
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "The errors of {{ $labels.monitor }} get no epsilon*."
          runbook_url: docs/runbooks.md#no-epsilon
      - alert: DriftsieveVerifierBehind
        expr: driftsieve_verifier_sampled_ratio < 1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} verifies only {{ $value | humanizePercentage }} of its rows."
          runbook_url: docs/runbooks.md#verifier-behind
