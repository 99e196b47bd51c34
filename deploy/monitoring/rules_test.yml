# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
tests:
  - name: one ready node is enough
    interval: 1m
    input_series:
      - {series: 'belfry_ready{instance="a"}', values: '0x20'}
      - {series: 'belfry_ready{instance="b"}', values: '1x9 0x10'}
    alert_rule_test:
      - {alertname: BelfryDown, eval_time: 11m}
      - alertname: BelfryDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No node can fire runs or send alerts. Check the nodes, MySQL and RabbitMQ."}

  - name: nodes that cannot be scraped are down
    interval: 1m
    input_series:
      - {series: 'belfry_ready{instance="a"}', values: '1x4 stale'}
    alert_rule_test:
      - {alertname: BelfryDown, eval_time: 6m}
      - alertname: BelfryDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No node can fire runs or send alerts. Check the nodes, MySQL and RabbitMQ."}

  - name: a node may restart, but not stay away
    interval: 1m
    input_series:
      - {series: 'up{job="belfry", instance="a"}', values: '1 0 0 1 0x10'}
    alert_rule_test:
      - {alertname: BelfryNodeUnready, eval_time: 8m}
      - alertname: BelfryNodeUnready
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: belfry, instance: a}
            exp_annotations: {summary: "a is down or lacks MySQL or RabbitMQ. Its /readyz says which."}

  - name: a burst may make triggers late for a moment
    interval: 1m
    input_series:
      - {series: 'belfry_trigger_lag_seconds{instance="a"}', values: '0 45 0 60x5'}
      - {series: 'belfry_trigger_lag_seconds{instance="b"}', values: '0 45 0 60x5'}
    alert_rule_test:
      - {alertname: BelfryTriggersOverdue, eval_time: 4m}
      - alertname: BelfryTriggersOverdue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Triggers fire late. Run belfry doctor."}

  - name: results stay behind
    interval: 1m
    input_series:
      - {series: 'belfry_results_lag_seconds', values: '0+40x10'}
    alert_rule_test:
      - {alertname: BelfryResultsBehind, eval_time: 3m}
      - alertname: BelfryResultsBehind
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers' reports are recorded late, and so are the alerts about them. Run belfry doctor."}

  - name: a trigger stays parked
    interval: 1m
    input_series:
      - {series: 'belfry_parked_triggers', values: '0 1x10'}
    alert_rule_test:
      - {alertname: BelfryTriggersParked, eval_time: 5m}
      - alertname: BelfryTriggersParked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Some triggers cannot fire until they are edited. belfry doctor lists them."}

  - name: a channel stays down
    interval: 1m
    input_series:
      - {series: 'belfry_failing_channels', values: '1 0 1x15'}
    alert_rule_test:
      - {alertname: BelfryChannelFailing, eval_time: 11m}
      - alertname: BelfryChannelFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A channel does not take its alerts. belfry alert list says why."}

  - name: events pile up
    interval: 1m
    input_series:
      - {series: 'belfry_unsent_events', values: '0+600x20'}
    alert_rule_test:
      - {alertname: BelfryEventsStuck, eval_time: 11m}
      - alertname: BelfryEventsStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "RabbitMQ does not take events. Look for a full queue bound to belfry.events."}

  - name: a job's first failure counts
    interval: 1m
    input_series:
      - {series: 'belfry_runs_total{job_name="close", state="failed"}', values: '0x4 1x5'}
      - {series: 'belfry_runs_total{job_name="idle", state="failed"}', values: '0x10'}
      - {series: 'belfry_runs_total{job_name="idle", state="succeeded"}', values: '0+1x10'}
    alert_rule_test:
      - {alertname: BelfryRunsFailing, eval_time: 4m}
      - alertname: BelfryRunsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: close}
            exp_annotations: {summary: "Runs of close used up their attempts. See belfry dead list."}
