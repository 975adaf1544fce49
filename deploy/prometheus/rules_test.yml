# promtool test rules rules_test.yml
# A series has one value a minute, from the time 0. Most checks list every alert that fires.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy deployment raises nothing
    interval: 1m
    input_series:
      - &up { series: 'driftsieve_monitor_up{monitor="m", instance="a"}', values: 1x130 }
      - { series: 'up{job="driftsieve-agent", instance="a"}', values: 1x130 }
      - { series: 'driftsieve_live{instance="a"}', values: 1x130 }
      - { series: 'driftsieve_connected{monitor="m", instance="a"}', values: 1x10 0 0 1x120 }
      - &records { series: 'driftsieve_records_total{monitor="m"}', values: 0+6000x130 }
      - { series: 'driftsieve_routed_records_total{monitor="m", route="dead-letter"}', values: 0+30x130 }
      - { series: 'driftsieve_unlabelled_records_total{monitor="m"}', values: 0+30x130 }
      - { series: 'driftsieve_lag_offsets{monitor="m", partition="0"}', values: 20000x130 }
      - &offset { series: 'driftsieve_consumed_offset{monitor="m", partition="0"}', values: 0+6000x130 }
      - { series: 'driftsieve_warm_up_ratio{monitor="m", partition="0"}', values: 0+0.1x9 1x120 }
      - { series: 'driftsieve_warm_up_ratio{monitor="m", partition="1"}', values: 0x130 }
      - { series: 'driftsieve_lag_offsets{monitor="m", partition="1"}', values: 0x130 }
      - { series: 'driftsieve_consumed_offset{monitor="m", partition="1"}', values: 0x130 }
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0"}', values: 0x130 }
      - { series: 'driftsieve_last_verdict_timestamp_seconds{monitor="m", type="poisoning"}', values: 0x130 }
      - { series: 'driftsieve_last_page_timestamp_seconds{monitor="m", type="drift"}', values: 0x130 }
      - { series: 'driftsieve_snapshot_timestamp_seconds{monitor="m", partition="0"}', values: 0x59 3600x59 7200x10 }
      - { series: 'driftsieve_checkpoint_interval_seconds{monitor="m"}', values: 3600x130 }
      - { series: 'driftsieve_stalled_partitions{monitor="m", cause="state"}', values: 0x130 }
      - { series: 'driftsieve_lost_records_total{monitor="m"}', values: 0x130 }
      - { series: 'driftsieve_lost_records_created{monitor="m"}', values: 0x130 }
      - { series: 'driftsieve_sampled_errors_total{monitor="m"}', values: 0+60x130 }
      - { series: 'driftsieve_epsilon_count{monitor="m"}', values: 0+60x130 }
      - { series: "driftsieve_verifier_sampled_ratio", values: 1x10 0.5x5 1x120 }
    promql_expr_test:
      - { expr: &ever 'count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1d]))', eval_time: 130m }

  - name: a burst that was over before the first scrape pages at once, for 15 minutes
    interval: 1m
    input_series:
      - *up
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0"}', values: _x5 0x30 }
      - { series: 'driftsieve_last_verdict_timestamp_seconds{monitor="m", partition="0", type="poisoning"}', values: _x5 290x30 }
      - { series: 'driftsieve_last_page_timestamp_seconds{monitor="m", type="poisoning"}', values: _x5 290x30 }
    alert_rule_test:
      - { alertname: DriftsievePoisoning, eval_time: 4m }
      - alertname: DriftsievePoisoning
        eval_time: 5m
        exp_alerts: &poisoned
          - exp_labels: { monitor: m, page: "true", drill: "false", severity: critical }
            exp_annotations:
              summary: m is being poisoned, or just was. Train only on its clean records.
              runbook_url: docs/runbooks.md#poisoning
      - { alertname: DriftsievePoisoning, eval_time: 19m, exp_alerts: *poisoned }
      - { alertname: DriftsievePoisoning, eval_time: 20m }

  - name: a long attack keeps one alert while it moves to another agent, until 15 minutes after its end
    interval: 1m
    input_series:
      - *up
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0", instance="a"}', values: 1x30 stale }
      - { series: 'driftsieve_open_paged_incidents{monitor="m", instance="a"}', values: 1x30 stale }
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0", instance="b"}', values: _x40 1x20 0x30 }
      - { series: 'driftsieve_open_paged_incidents{monitor="m", instance="b"}', values: _x40 1x20 0x30 }
    alert_rule_test:
      - { alertname: DriftsievePoisoning, eval_time: 39m, exp_alerts: *poisoned }
      - { alertname: DriftsievePoisoning, eval_time: 74m, exp_alerts: *poisoned }
      - { alertname: DriftsievePoisoning, eval_time: 77m }
    promql_expr_test:
      - expr: sum by (page) (count_over_time(ALERTS{alertname="DriftsievePoisoning"}[3630s]))
        eval_time: 60m
        exp_samples: [{ labels: '{page="true"}', value: 61 }]

  - name: weak verdicts do not page until their incidents do
    interval: 1m
    input_series:
      - *up
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0"}', values: 1x40 }
      - { series: 'driftsieve_open_paged_incidents{monitor="m"}', values: 0x29 1x10 }
      - { series: 'driftsieve_last_verdict_timestamp_seconds{monitor="m", partition="1", type="drift"}', values: 0x19 1200x20 }
      - { series: 'driftsieve_last_page_timestamp_seconds{monitor="m", type="drift"}', values: 0x29 1800x10 }
    promql_expr_test:
      - expr: &severities count by (alertname, severity, page) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="DriftsievePoisoning", severity="warning", page="false"}', value: 1 }
          - { labels: '{alertname="DriftsieveDrift", severity="info", page="false"}', value: 1 }
      - expr: *severities
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="DriftsievePoisoning", severity="critical", page="true"}', value: 1 }
          - { labels: '{alertname="DriftsieveDrift", severity="warning", page="true"}', value: 1 }

  - name: an incident that is open only in history raises nothing
    interval: 1m
    input_series:
      - *up
      - { series: 'driftsieve_open_attacks{monitor="m", partition="0"}', values: 0x20 }
      - { series: 'driftsieve_open_paged_incidents{monitor="m"}', values: 1x20 }
    promql_expr_test:
      - { expr: *ever, eval_time: 20m }

  - name: a drill that was scraped once fires its own alerts, and none for having gone
    interval: 1m
    input_series:
      - *up
      - { series: 'up{job="driftsieve-drill"}', values: 0 1 0x120 }
      - { series: 'driftsieve_monitor_up{monitor="drill.m.0a1b2c3d"}', values: _ 1 stale }
      - { series: 'driftsieve_last_page_timestamp_seconds{monitor="drill.m.0a1b2c3d", type="poisoning"}', values: _ 50 stale }
      - { series: 'driftsieve_last_verdict_timestamp_seconds{monitor="drill.m.0a1b2c3d", type="drift"}', values: _ 50 stale }
      - { series: 'driftsieve_last_page_timestamp_seconds{monitor="drill.bits", type="poisoning"}', values: _ 50 stale }
    promql_expr_test:
      - expr: count by (alertname, severity, drill) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="DriftsievePoisoning", severity="drill", drill="true"}', value: 1 }
          - { labels: '{alertname="DriftsieveDrift", severity="drill", drill="true"}', value: 1 }
          - { labels: '{alertname="DriftsievePoisoning", severity="critical", drill="false"}', value: 1 }
      - { expr: &firing 'count by (alertname, monitor) (ALERTS{alertstate="firing"})', eval_time: 60m }

  - name: monitors that are down
    interval: 1m
    input_series:
      - { series: 'driftsieve_monitor_up{monitor="restarted"}', values: 1 1 stale 0 1x30 }
      - { series: 'driftsieve_monitor_up{monitor="faulty"}', values: 1 1 0x30 }
      - { series: 'driftsieve_connected{monitor="faulty"}', values: 1 1 0x30 }
      - { series: 'driftsieve_monitor_up{monitor="vanished"}', values: 1 1 stale }
      - { series: 'driftsieve_monitor_up{monitor="halved", instance="a"}', values: 1x30 }
      - { series: 'driftsieve_monitor_up{monitor="halved", instance="b"}', values: 0x30 }
      - { series: 'driftsieve_monitor_up{monitor="twin", namespace="staging"}', values: 1x30 }
      - { series: 'driftsieve_monitor_up{monitor="twin", namespace="live"}', values: 0x30 }
      - { series: 'up{job="driftsieve-verifier", instance="w"}', values: 0x30 }
      - { series: 'up{job="another", instance="x"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (alertname, monitor) (max_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="DriftsieveMonitorDown", monitor="faulty"}', value: 1 }
          - { labels: '{alertname="DriftsieveMonitorDown", monitor="vanished"}', value: 1 }
          - { labels: '{alertname="DriftsieveMonitorDown", monitor="twin"}', value: 1 }
          - { labels: '{alertname="DriftsieveMonitorStopped", monitor="halved"}', value: 1 }
          - { labels: '{alertname="DriftsieveTargetDown"}', value: 1 }

  - name: nothing is scraped at all
    promql_expr_test:
      - { expr: *firing, eval_time: 11m, exp_samples: [{ labels: '{alertname="DriftsieveNoMonitor"}', value: 1 }] }

  - name: monitors that are stalled
    interval: 1m
    input_series:
      - *up
      - *records
      - *offset
      - { series: 'driftsieve_live{job="driftsieve-agent", instance="a"}', values: 0x20 }
      - { series: 'driftsieve_connected{monitor="m", instance="a"}', values: 0x20 }
      - { series: 'driftsieve_lag_offsets{monitor="m", partition="1"}', values: 5x20 }
      - { series: 'driftsieve_consumed_offset{monitor="m", partition="1"}', values: 70x20 }
      - { series: 'driftsieve_stalled_partitions{monitor="m", cause="state"}', values: 1x20 }
      - { series: 'driftsieve_stalled_partitions{monitor="m", cause="added"}', values: 2x20 }
      - { series: 'driftsieve_snapshot_timestamp_seconds{monitor="m", partition="0"}', values: 0x20 }
      - { series: 'driftsieve_checkpoint_interval_seconds{monitor="m"}', values: 5x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 0m }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="DriftsieveProcessStuck"}', value: 1 }
          - { labels: '{alertname="DriftsieveDisconnected", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsievePartitionStuck", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsievePartitionHalted", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsievePartitionUnwatched", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsieveSnapshotOld", monitor="m"}', value: 1 }

  - name: monitors that are blind
    interval: 1m
    input_series:
      - { series: 'driftsieve_monitor_up{monitor="idle"}', values: 1x70 }
      - { series: 'driftsieve_records_total{monitor="idle"}', values: 9000x70 }
      - { series: 'driftsieve_monitor_up{monitor="unlabelled"}', values: 1x70 }
      - { series: 'driftsieve_records_total{monitor="unlabelled"}', values: 9000x70 }
      - { series: 'driftsieve_unlabelled_records_total{monitor="unlabelled"}', values: 0+60x70 }
      - { series: 'driftsieve_routed_records_total{monitor="unlabelled", route="dead-letter"}', values: 0+60x70 }
      - { series: 'driftsieve_monitor_up{monitor="joining"}', values: 1x70 }
      - { series: 'driftsieve_records_total{monitor="joining"}', values: 0x70 }
      - { series: 'driftsieve_join_arrived_records_total{monitor="joining"}', values: 0+60x70 }
      # Yesterday's records still wait for their labels, and none comes tonight.
      - { series: 'driftsieve_monitor_up{monitor="night"}', values: 1x70 }
      - { series: 'driftsieve_records_total{monitor="night"}', values: 9000x70 }
      - { series: 'driftsieve_join_arrived_records_total{monitor="night"}', values: 9500x70 }
      - { series: 'driftsieve_join_waiting_rows{monitor="night", partition="0", kind="record"}', values: 500x70 }
      - { series: 'driftsieve_monitor_up{monitor="slow"}', values: 1x70 }
      - { series: 'driftsieve_records_total{monitor="slow"}', values: 0x19 1x19 2x19 3x19 }
      - { series: 'driftsieve_warm_up_ratio{monitor="slow", partition="0"}', values: 0.001x70 }
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="DriftsieveNoInput", monitor="idle"}', value: 1 }
          - { labels: '{alertname="DriftsieveNoInput", monitor="night"}', value: 1 }
          - { labels: '{alertname="DriftsieveNoLabels", monitor="unlabelled"}', value: 1 }
          - { labels: '{alertname="DriftsieveDeadLetters", monitor="unlabelled"}', value: 1 }
          - { labels: '{alertname="DriftsieveNoLabels", monitor="joining"}', value: 1 }
          - { labels: '{alertname="DriftsieveNotWarmedUp", monitor="slow"}', value: 1 }

  - name: lag, dead letters and workers
    interval: 1m
    input_series:
      - *up
      - *records
      - *offset
      - { series: 'driftsieve_lag_offsets{monitor="m", partition="0"}', values: 20000x30 }
      - { series: 'driftsieve_join_backlog_offsets{monitor="m", partition="0", kind="record"}', values: 20000x30 }
      - { series: 'driftsieve_routed_records_total{monitor="m", route="dead-letter"}', values: 0+120x30 }
      - { series: 'driftsieve_sampled_errors_total{monitor="m"}', values: 0+60x30 }
      - { series: 'driftsieve_epsilon_count{monitor="m"}', values: 0x30 }
      - { series: 'driftsieve_verifier_sampled_ratio{instance="w"}', values: 0.25x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="DriftsieveLag", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsieveDeadLetters", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsieveNoEpsilon", monitor="m"}', value: 1 }
          - { labels: '{alertname="DriftsieveVerifierBehind"}', value: 1 }

  - name: a loss before the first scrape fires, and so does the same loss after a restart
    interval: 1m
    input_series:
      - *up
      - { series: 'driftsieve_lost_records_total{monitor="m"}', values: 7x130 }
      - { series: 'driftsieve_lost_records_created{monitor="m"}', values: 0x99 6000x30 }
      - { series: 'driftsieve_recoveries_total{monitor="m", by="reset"}', values: 0x69 1x30 stale }
      - { series: 'driftsieve_recoveries_created{monitor="m", by="reset"}', values: 0x100 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 0m, exp_samples: [&lost { labels: '{alertname="DriftsieveRecordsLost", monitor="m"}', value: 1 }] }
      - { expr: *firing, eval_time: 65m }
      - expr: *firing
        eval_time: 100m
        exp_samples: [*lost, { labels: '{alertname="DriftsieveStateRecovered", monitor="m"}', value: 1 }]
