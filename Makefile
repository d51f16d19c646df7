# Tools are installed outside the checkout, one folder per version, so a clean clone finds them again.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway

TEMPL_VERSION      := $(shell go list -m -f '{{.Version}}' github.com/a-h/templ)
CAPI_VERSION       := $(shell go list -C internal/e2e/controllers -m -f '{{.Version}}' sigs.k8s.io/cluster-api)
LINT_VERSION       := v2.15.0
KUBERNETES_VERSION := 1.34.3
MOTO_VERSION       := 5.1.22
HELM_VERSION       := 4.2.0
GITEA_VERSION      := 1.25.5
TOFU_VERSION       := 1.11.5
# Flux needs a newer Go, which go list would download for every target.
FLUX_VERSION       := $(shell awk '$$1 == "github.com/fluxcd/kustomize-controller" && $$2 { print $$2 }' internal/e2e/flux/go.mod)
FLUX_GO            := GOTOOLCHAIN=go1.27.3 go -C internal/e2e/flux
# It serves an API that the next minor removes.
OLD_KUBERNETES_VERSION := 1.31.4

TEMPL       := $(CACHE)/templ-$(TEMPL_VERSION)/templ
LINT        := $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint
CONTROLLERS := $(CACHE)/cluster-api-$(CAPI_VERSION)
KUBERNETES  := $(CACHE)/kubernetes-$(KUBERNETES_VERSION)
MOTO        := $(CACHE)/moto-$(MOTO_VERSION)
HELM        := $(CACHE)/helm-$(HELM_VERSION)
GITEA       := $(CACHE)/gitea-$(GITEA_VERSION)
TOFU        := $(CACHE)/opentofu-$(TOFU_VERSION)
FLUX        := $(CACHE)/flux-$(FLUX_VERSION)
OLD_KUBERNETES := $(CACHE)/kubernetes-$(OLD_KUBERNETES_VERSION)

KUBEBUILDER_ASSETS ?= $(KUBERNETES)/bin
SLIPWAY_E2E_MOTO   ?= $(MOTO)/bin/moto_server
SLIPWAY_E2E_HELM   ?= $(HELM)/bin/helm
SLIPWAY_E2E_GITEA  ?= $(GITEA)/bin/gitea
SLIPWAY_E2E_TOFU   ?= $(TOFU)/bin/tofu
SLIPWAY_E2E_OLD_APISERVER ?= $(OLD_KUBERNETES)/bin/kube-apiserver

# Where the rig finds the real API server and controllers.
RIG = KUBEBUILDER_ASSETS=$(KUBEBUILDER_ASSETS) SLIPWAY_E2E_CONTROLLERS=$(CONTROLLERS) \
	SLIPWAY_E2E_MANIFESTS=$$(go mod download -C internal/e2e/controllers sigs.k8s.io/cluster-api && \
		go list -C internal/e2e/controllers -m -f '{{.Dir}}' sigs.k8s.io/cluster-api)

VERSION ?= $(shell git describe --tags --always --dirty)
DIST    := dist
TRIM    := -trimpath
RELEASE  = slipway_$(VERSION)_$(shell go env GOOS)_$(shell go env GOARCH)

.PHONY: help build dist demo test race e2e soak fuzz lint generate verify bench microbench monitoring-tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build ./slipway
	go build -o slipway ./cmd/slipway

dist: ## Write an archive for this platform, and its checksum, to dist/
	rm -rf "$(DIST)"/slipway_*
	go build $(TRIM) -ldflags "-s -w -X main.version=$(VERSION)" -o "$(DIST)/$(RELEASE)/slipway" ./cmd/slipway
	cp -R README.md CHANGELOG.md CONTRIBUTING.md docs "$(DIST)/$(RELEASE)"
	cd "$(DIST)" && tar -czf $(RELEASE).tar.gz $(RELEASE) && rm -r $(RELEASE) && shasum -a 256 *.tar.gz > checksums.txt

demo: build ## Start Slipway over a simulated fleet
	./slipway demo

# ./jobs takes longest, so it starts first. One package more than there are cores runs at a time, since the demo's tests mostly wait.
PACKAGES := -p $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1) ./jobs ./...

# The tests make much garbage and keep little, so collecting less often saves a tenth of their time. make lint runs go vet.
test: ## Run the quick tier: every test, with a few seeds or points of each sweep
	GOGC=400 go test -vet=off -short -timeout 45m $(PACKAGES)

# Both lists go over paths that other tests race, many times each, and the race detector makes them five times slower.
# -short cuts the sweeps down. It leaves the tours whole, so make test has done all of those.
SWEEPS := TestEveryCrashPoint|TestEveryCommitThatFails|TestSimulation
TOURS  := TestMarkupAndControlCharactersFromAClusterOrAWSStayText|TestNoCredentialGetsOutOfAnyFlow|TestTheDefaultDemoIsMostlyHealthyAndShowsItsTroubles|TestTheSimulation.*
# These replay recordings in one goroutine, so they have no race to find.
REPLAYS := Test.*Recorded(Roll|Workers|ControlPlane).*|TestNoGateSaysDone.*|TestHowLongEachSimplerSignal.*
# These are raced with the few cases of -short.
PROPERTIES := TestTagsAndDatabaseAgreeAfterAnyHistory.*|TestOrderCapsWindowsAndApprovalsHold.*

race: ## Run what make test leaves out: the race detector, and each sweep in full
	GOGC=400 go test -race -vet=off -short -timeout 45m -skip '^($(SWEEPS)|$(TOURS)|$(REPLAYS))$$' $(PACKAGES)
	GOGC=400 go test -vet=off -timeout 45m -run '^($(SWEEPS)|$(PROPERTIES))$$' ./jobs
	go test -vet=off ./internal/fleet

# The other packages take turns beside the first, which begins with tests that mostly wait. More at once would starve its real controllers.
e2e: $(FLUX)/kustomize-controller $(FLUX)/crds $(SLIPWAY_E2E_GITEA) $(SLIPWAY_E2E_TOFU)
e2e: monitoring-tools $(CONTROLLERS)/core $(KUBEBUILDER_ASSETS)/kube-apiserver $(SLIPWAY_E2E_MOTO) $(SLIPWAY_E2E_HELM) $(SLIPWAY_E2E_OLD_APISERVER) ## Run the tests on real API servers, controllers, Flux, Gitea, Helm, OpenTofu, moto, Prometheus and Chromium
	$(RIG) SLIPWAY_E2E_MOTO=$(SLIPWAY_E2E_MOTO) SLIPWAY_E2E_HELM=$(SLIPWAY_E2E_HELM) SLIPWAY_E2E_OLD_APISERVER=$(SLIPWAY_E2E_OLD_APISERVER) \
		SLIPWAY_E2E_FLUX=$(FLUX) SLIPWAY_E2E_GITEA=$(SLIPWAY_E2E_GITEA) SLIPWAY_E2E_TOFU=$(SLIPWAY_E2E_TOFU) \
		go test -tags e2e -count=1 -p 2 -timeout 45m $(E2E_FLAGS) ./internal/e2e/...

# Debian calls Alertmanager's program prometheus-alertmanager.
monitoring-tools:
	@for program in prometheus promtool alertmanager; do \
		command -v $$program >/dev/null || command -v prometheus-$$program >/dev/null || { \
			echo "The end-to-end tests need $$program on the PATH: install Debian's packages prometheus and prometheus-alertmanager, as .ci/run does." >&2; exit 1; }; \
	done

SEEDS ?= 10000
soak: ## Run the simulation of stale and broken views with many seeds
	GOGC=400 go test -count=1 -timeout 0 -run 'TestSimulation$$' ./jobs -seeds $(SEEDS)

FUZZTIME ?= 10s
FUZZDIR  ?= .

fuzz: ## Fuzz each parser under FUZZDIR for FUZZTIME
	@set -e; for file in $$(find $(FUZZDIR) -name fuzz_test.go); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' $$file); do \
			echo $$target; go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./$$(dirname $$file); \
		done; \
	done

lint: $(LINT) ## Run go vet and golangci-lint
	go vet -tags e2e ./...
	$(LINT) run

generate: $(TEMPL) ## Compile the templ components
	$(TEMPL) generate -path views
	$(TEMPL) generate -path internal/sandbox/forge

verify: generate ## Fail if generated code or go.mod is out of date
	go mod tidy -diff
	@test -z "$$(git status --porcelain -- '*_templ.go')" || { echo "Generated code is out of date: run make generate and commit." >&2; exit 1; }

bench: build $(CONTROLLERS)/core $(KUBEBUILDER_ASSETS)/kube-apiserver ## Measure the server against its targets, and print a table
	$(RIG) go test -C internal/e2e/bench -tags e2e -bench . -benchtime 1x -timeout 0 $(BENCH_FLAGS)

microbench: ## Run the benchmarks of single packages
	go test -run '^$$' -bench . -benchmem -timeout 60m ./...

$(TEMPL):
	GOBIN=$(@D) go install github.com/a-h/templ/cmd/templ@$(TEMPL_VERSION)

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# The file that names the target is built last, so an interrupted build is taken up again.
$(CONTROLLERS)/core:
	go build -C internal/e2e/controllers -o $(@D)/bootstrap sigs.k8s.io/cluster-api/bootstrap/kubeadm
	go build -C internal/e2e/controllers -o $(@D)/controlplane sigs.k8s.io/cluster-api/controlplane/kubeadm
	go build -C internal/e2e/controllers -o $@ sigs.k8s.io/cluster-api/core

$(FLUX)/kustomize-controller:
	$(FLUX_GO) build -o $(@D)/source-controller github.com/fluxcd/source-controller
	$(FLUX_GO) build -o $@ github.com/fluxcd/kustomize-controller

# With the CRDs beside the programs, a later run needs neither Flux's modules nor its Go.
$(FLUX)/crds:
	$(FLUX_GO) mod download github.com/fluxcd/source-controller github.com/fluxcd/kustomize-controller
	rm -rf $@.part && mkdir -p $@.part
	set -e; for name in source kustomize; do \
		cp "$$($(FLUX_GO) list -m -f '{{.Dir}}' github.com/fluxcd/$$name-controller)"/config/crd/bases/*.yaml $@.part; \
	done
	mv $@.part $@

$(KUBERNETES)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need etcd, kube-apiserver, kube-controller-manager and kubectl: install micromamba, or set KUBEBUILDER_ASSETS to a folder that holds them." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(KUBERNETES) --channel conda-forge \
		kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd

$(OLD_KUBERNETES)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need the kube-apiserver of 1.31: install micromamba, or set SLIPWAY_E2E_OLD_APISERVER to its path." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(OLD_KUBERNETES) --channel conda-forge kubernetes-server=$(OLD_KUBERNETES_VERSION)

$(HELM)/bin/helm:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need Helm: install micromamba, or set SLIPWAY_E2E_HELM to its path." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(HELM) --channel conda-forge kubernetes-helm=$(HELM_VERSION)

$(GITEA)/bin/gitea:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need Gitea: install micromamba, or set SLIPWAY_E2E_GITEA to its path." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(GITEA) --channel conda-forge gitea=$(GITEA_VERSION)

$(TOFU)/bin/tofu:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need OpenTofu: install micromamba, or set SLIPWAY_E2E_TOFU to the path of tofu." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(TOFU) --channel conda-forge opentofu=$(TOFU_VERSION)

$(MOTO)/bin/moto_server:
	@command -v micromamba >/dev/null || { echo "The end-to-end tests need moto: install micromamba, or set SLIPWAY_E2E_MOTO to the path of moto_server." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(MOTO) --channel conda-forge moto=$(MOTO_VERSION) flask flask-cors
