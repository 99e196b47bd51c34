source: demo
jobs:
  - name: demo.greet
    description: Always succeeds.
    paused: false
    payload: {name: world}
    triggers:
      - {name: often, every: 3s}

  - name: demo.flaky
    description: Fails once, then succeeds.
    paused: false
    retry: {backoff: 2s}
    triggers:
      - {name: sometimes, cron: "*/10 * * * * *"}

  - name: demo.broken
    description: Uses up its attempts and becomes a dead letter.
    paused: false
    retry: {attempts: 2, backoff: 2s}
    triggers:
      - {name: rarely, every: 30s}
