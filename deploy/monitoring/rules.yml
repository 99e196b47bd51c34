# Prometheus alert rules for Belfry. They expect one installation in a scrape job
# named belfry. Every node reports the installation's gauges alike, hence max().
groups:
  - name: belfry
    rules:
      - alert: BelfryDown
        expr: absent(belfry_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node can fire runs or send alerts. Check the nodes, MySQL and RabbitMQ.

      - alert: BelfryNodeUnready
        expr: belfry_ready == 0 or up{job="belfry"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or lacks MySQL or RabbitMQ. Its /readyz says which."

      - alert: BelfryTriggersOverdue
        expr: max(belfry_trigger_lag_seconds) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Triggers fire late. Run belfry doctor.

      - alert: BelfryResultsBehind
        expr: max(belfry_results_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Workers' reports are recorded late, and so are the alerts about them. Run belfry doctor.

      - alert: BelfryTriggersParked
        expr: max(belfry_parked_triggers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some triggers cannot fire until they are edited. belfry doctor lists them.

      - alert: BelfryChannelFailing
        expr: max(belfry_failing_channels) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A channel does not take its alerts. belfry alert list says why.

      - alert: BelfryEventsStuck
        expr: max(belfry_unsent_events) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: RabbitMQ does not take events. Look for a full queue bound to belfry.events.

      - alert: BelfryRunsFailing
        expr: sum by (job_name) (increase(belfry_runs_total{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Runs of {{ $labels.job_name }} used up their attempts. See belfry dead list.
