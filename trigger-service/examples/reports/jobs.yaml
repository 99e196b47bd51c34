source: reports
jobs:
  - name: reports.send
    description: Sends one customer's report.
    owner_limits: {max_triggers: 1, min_interval: 1m}
