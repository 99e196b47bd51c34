version: "2"

run:
  build-tags: [faults, validators]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
  exclusions:
    presets: [comments]
    rules:
      - linters: [errcheck]
        text: Error return value of .(.*\.Close|fmt\.Fprint(f|ln)?). is not checked
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        schemas:
          list-mode: strict
          files:
            - "${base-path}/schemas/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/belfry/belfry/schemas
        gorm:
          files:
            - "$all"
            - "!**/trigger-service/internal/store/**"
          deny:
            - {pkg: gorm.io, desc: only the store uses GORM}
        cobra:
          files:
            - "$all"
            - "!**/trigger-service/internal/cli/**"
          deny:
            - {pkg: github.com/spf13/cobra, desc: only the cli package uses cobra}
        amqp:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/broker/**"
            - "!${base-path}/internal/testenv/**"
            - "!${base-path}/internal/launcher/**"
            - "!${base-path}/internal/faults/**"
            - "!${base-path}/internal/bench/**"
          deny:
            - {pkg: github.com/rabbitmq/amqp091-go, desc: go through internal/broker}
        worker-side:
          files:
            - "${base-path}/worker-kit/**"
            - "${base-path}/internal/**"
            - "!${base-path}/internal/e2e/**"
            - "!${base-path}/internal/faults/**"
            - "!${base-path}/internal/bench/**"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service, desc: workers compile no trigger-service code}
        optional-telemetry:
          files:
            - "${base-path}/worker-kit/**"
            - "${base-path}/internal/{address,broker,pause,wire}/**"
            - "!${base-path}/worker-kit/{metrics,tracing}/**"
            - "!$test"
          deny:
            - {pkg: github.com/prometheus, desc: only workers that import worker-kit/metrics compile it}
            - {pkg: go.opentelemetry.io, desc: only workers that import worker-kit/tracing compile it}
        client:
          files:
            - "**/trigger-service/client/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal, desc: the public client compiles none of the server}
        pure:
          files:
            - "**/trigger-service/internal/suggest/**"
            - "**/trigger-service/internal/schedule/**"
            - "**/trigger-service/internal/job/**"
            - "**/trigger-service/internal/deffile/**"
            - "**/trigger-service/internal/workfile/**"
            - "**/trigger-service/internal/importer/*.go"
            - "!$test"
          deny:
            - {pkg: database/sql, desc: this layer does no I/O}
            - {pkg: net/http, desc: this layer does no I/O}
            - {pkg: github.com/go-sql-driver/mysql, desc: this layer does no I/O}
            - {pkg: github.com/belfry/belfry/internal/broker, desc: this layer does no I/O}
        # Each layer of the trigger service imports only the layers before it:
        # suggest, schedule, job, deffile, alert, store, engine, metrics and tracing, service, api and console, node, cli.
        below-schedule:
          files:
            - "**/trigger-service/internal/suggest/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/schedule, desc: it is a later layer}
        below-job:
          files:
            - "**/trigger-service/internal/{suggest,schedule}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/job, desc: it is a later layer}
        below-deffile:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/deffile, desc: it is a later layer}
        below-alert:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/alert, desc: it is a later layer}
        below-importer:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/importer, desc: it is a later layer}
        below-store:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/store, desc: it is a later layer}
        below-engine:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/engine, desc: it is a later layer}
        below-telemetry:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store,engine}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/metrics, desc: it is a later layer}
            - {pkg: github.com/belfry/belfry/trigger-service/internal/tracing, desc: it is a later layer}
        below-service:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store,engine,metrics,tracing}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/service, desc: it is a later layer}
        below-api:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store,engine,metrics,tracing,service}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/api, desc: it is a later layer}
            - {pkg: github.com/belfry/belfry/trigger-service/internal/console, desc: it is a later layer}
        below-node:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store,engine,metrics,tracing,service,api,console}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/node, desc: it is a later layer}
        below-cli:
          files:
            - "**/trigger-service/internal/{suggest,schedule,job,deffile,workfile,importer,alert,store,engine,metrics,tracing,service,api,console,node}/**"
            - "!$test"
          deny:
            - {pkg: github.com/belfry/belfry/trigger-service/internal/cli, desc: it is a later layer}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/belfry/belfry]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
