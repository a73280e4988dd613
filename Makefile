TOOLS := $(or $(FEEDD_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/feedd-tools)
# The pinned tools come before any that the machine has, as in .ci/run.
servers lint generate: export PATH := $(TOOLS)/conda/bin:$(TOOLS)/venv/bin:$(PATH)

.PHONY: build test servers simulate lint generate bench ci

build:
	CGO_ENABLED=0 go build -o feedd ./cmd/feedd

test:
	go test ./...

servers:
	integration/install.sh
	go test -tags servers -timeout 30m ./integration/... ./bench
	go test -tags servers -run Corpus ./differ

simulate:
	go test ./integration/simulation -v -timeout 3h -seeds 10000

lint:
	integration/install.sh conda python
	golangci-lint run ./...
	.ci/proto
	.ci/python

generate:
	integration/install.sh conda python
	buf generate
	clients/python/generate.sh
	go run ./cmd/feedd reference >docs/reference.md

bench:
	go run ./bench

ci:
	.ci/run
