# Only Go and make are needed, and npm for lint: the targets install MySQL, RabbitMQ and Chromium if they are missing.

FLAVOR ?= $(BELFRY_TEST_FLAVOR)
PKGS   ?= ./...

TEST_FLAGS   = -count=1 $(if $(filter-out 0,$(RACE)),-race) $(ARGS)
WITH_SERVERS = BELFRY_TEST_FLAVOR=$(FLAVOR) go run ./internal/testenv/withservers
GOLANGCI     = $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

.PHONY: help dev build dist test test-faults bench lint lint-js lint-pages

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo
	@echo '  FLAVOR=debian  Test or benchmark MariaDB and RabbitMQ 3.10; conda is MySQL 9 and RabbitMQ 4.2'
	@echo '  RACE=1         Test with the race detector'
	@echo '  PKGS=./dir/... Have "make test" run only these packages'
	@echo '  ARGS=...       Pass more flags to go test or the benchmark'

dev: build ## Run Belfry on local servers, with demo jobs
	bin/belfry dev --demo

build: ## Build bin/belfry
	go build -o bin/belfry ./trigger-service/cmd/belfry

dist: ## Build release archives for Linux and macOS in dist/
	deploy/dist.sh

test: ## Run the tests on real servers
	$(WITH_SERVERS) go test $(TEST_FLAGS) $(PKGS)

test-faults: ## Run the tests that kill processes, cut links and break clusters
	$(if $(ARGS),,BELFRY_TEST_FLAVOR=$(FLAVOR) go test -tags faults -count=1 -run Cluster ./internal/launcher)
	BELFRY_TEST_FLAVOR=$(FLAVOR) go test -tags faults -v -timeout 1h ./internal/faults $(TEST_FLAGS)

bench: ## Measure throughput and lateness beside Quartz and River, installing what they need
	BELFRY_TEST_FLAVOR=$(FLAVOR) go run ./internal/bench $(ARGS)

lint: lint-pages lint-js ## Run go vet, golangci-lint, lint-js and lint-pages
	go vet ./...
	go vet -tags faults,validators ./...
	$(GOLANGCI) run
	cd internal/bench/peers/river && go vet . && $(GOLANGCI) run

lint-pages: ## Check that the console's generated Go matches its .templ files
	cd trigger-service/internal/console && TEMPL_FLAGS=-check go generate .

lint-js: ## Type-check the browser code (needs npm)
	internal/checkjs/check.sh
