source: orders
jobs:
  - name: orders.close-unpaid
    payload: {after_minutes: 30}
    timeout: 5m
    overlap: skip
    triggers:
      - name: every-minute
        cron: "* * * * *"
