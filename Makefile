SHELL := /bin/bash
export PATH := $(CURDIR)/build/go/bin:$(CURDIR)/build/tools:$(PATH)

GOLANGCI := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
MODULES := . $(patsubst %/go.mod,%,$(wildcard examples/go.mod bench/go.mod))

FUZZTIME := 10s
BENCHES := transport match upkeep state tunnel window

.PHONY: run build test test-windows test-games fuzz soak cross vet lint generate check-generated protoc bench dist check-dist toolchain clean

run: build ## Build and open the app; ARGS are passed to it
	build/muster $(ARGS)

build: toolchain ## Build muster and musterd into build/
	go build -o build/ . ./cmd/musterd

test: toolchain ## Run every test
	@scripts/setup test
	@scripts/test

test-windows: toolchain ## Run Windows builds under wine; ARGS=commands or ARGS=packages runs one part
	@scripts/setup test windows
	@scripts/test-windows $(ARGS)

test-games: toolchain ## Play real games from Debian through shares, as root; ARGS go to go test
	@scripts/setup test games
	go test -tags games -count=1 -timeout 60m -v -run TestDebiansGames ./e2e $(ARGS)

fuzz: toolchain ## Run every fuzz target for FUZZTIME
	@scripts/fuzz $(FUZZTIME)

soak: toolchain ## Play 1,000 seeded matches through random faults
	go test ./sync/lockstep -timeout 60m -run 'Chaos|Storm' -seeds 1000 -storms 100
	go test ./app -timeout 60m -run WhoeverWasAway -absences 56
	go test ./lobby -timeout 60m -run HeavyLoss -joins 1000

cross: toolchain ## Play one replay on amd64, on arm64 under qemu, and as a Windows build under wine
	@scripts/setup cross
	@scripts/cross

vet: toolchain ## Type-check all code, also without cgo for Windows and macOS
	@scripts/setup check
	go build ./...
	@scripts/check-release
	for m in $(MODULES); do go -C $$m vet ./... || exit; done
	for os in windows darwin; do GOOS=$$os CGO_ENABLED=0 go vet $$(go list ./... | grep -vE '/(ui|icons)(/|$$)') || exit; done

lint: toolchain ## Run golangci-lint on all code
	@scripts/setup check
	GOBIN=$(CURDIR)/build/tools go install $(GOLANGCI)
	for m in $(MODULES); do (cd $$m && golangci-lint run --config $(CURDIR)/.golangci.yml ./...) || exit; done

generate: protoc ## Rewrite the generated code
	go generate ./...

check-generated: protoc ## Fail if the generated code is out of date
	@scripts/check-generated

protoc: toolchain
	@scripts/setup generate
	GOBIN=$(CURDIR)/build/tools go install google.golang.org/protobuf/cmd/protoc-gen-go

bench: ## Run the BENCHES in turn; bench-NAME runs one, with ARGS
	status=0; for b in $(BENCHES); do $(MAKE) bench-$$b || status=1; done; exit $$status

bench-%: toolchain
	@scripts/setup bench test
	cd bench && if [ -x $*/run ]; then $*/run $(ARGS); else go run ./$* $(ARGS); fi

dist: toolchain ## Build the release files into dist/
	@scripts/setup dist
	rm -rf dist
	@scripts/dist linux windows static

check-dist: toolchain ## Play matches with what make dist built, outside the checkout
	@scripts/check-dist

toolchain:
	@scripts/setup build
	@scripts/toolchain

clean: ## Remove what was built
	rm -rf build dist
