# Tools are pinned here, which keeps them out of go.mod.
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Packages under test/ run rollupd as a separate process, where the race
# detector does not reach.
UNIT_PACKAGES = $(shell go list ./... | grep -v /rollupd/test/)

FAULTS ?= 500
SEED ?= $(shell date +%s)
FUZZTIME ?= 30s

.PHONY: help build tools test lint web alerts chaos bench fuzz dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-7s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build ./rollupd
	CGO_ENABLED=0 go build -o rollupd ./cmd/rollupd

tools: ## Install the servers, the browser and the commands that the tests need
	@test/tools.sh

test chaos bench: export ROLLUPD_TEST_REAL = 1

test: tools ## Run every test, on the embedded stores and on real servers
	go test -race -count=1 $(UNIT_PACKAGES)
	go test -count=1 -p 1 -parallel 6 -timeout 20m ./test/...

lint: ## Lint the Go code and its tests
	$(GOLANGCI_LINT) run ./...

web: ## Check the page's scripts (needs Node.js)
	cd web && npm ci && npm run check

alerts: ## Test the Prometheus alert rules (needs promtool)
	promtool test rules deploy/alerts_test.yml

chaos: tools ## Run the long fault suite (FAULTS=500 SEED=n)
	go test -count=1 -v -timeout 0 ./test/chaos -faults $(FAULTS) -seed $(SEED)

bench: tools ## Measure rollupd beside its baselines (ARGS=-h lists the options)
	go run ./test/bench $(ARGS)

fuzz: ## Fuzz every target (FUZZTIME=30s each)
	@test/fuzz.sh $(FUZZTIME)

dist: ## Build the release archives in dist/
	deploy/dist.sh
