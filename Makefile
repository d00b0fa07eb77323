# run, build, test and sim need only Go. test-race also needs a C compiler, and the
# other targets need what "make tools" installs.

# Tests compile as releases do, so they use the same resolver and share one build cache.
# Vetting is the linter's job.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -vet=off

.PHONY: build run test test-race test-race-short test-interop test-interop-short torture torture-short sim tools lint bench

build:
	go build -o bin/paddock ./cmd/paddock

# As in: make run ARGS=conf/zoo.cfg. Without ARGS, the console is on 127.0.0.1:2184.
run: build
	bin/paddock serve $(or $(ARGS),-Dadmin.serverPort=2184)

# Tests of running servers wait about as long as they compute.
test:
	go test -parallel 4 ./...

# The simulators would take minutes.
test-race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race $(if $(ONLY),-run '$(ONLY)') $(if $(SKIP),-skip '$(SKIP)') \
		$$(go list $(or $(PACKAGES),./...) | grep -v '/sim$$')

# Running servers drive the other packages too, and these are the tests where most goroutines meet. Those skipped mostly wait.
test-race-short:
	$(MAKE) test-race PACKAGES=./server ONLY='Ensemble|Leader|Follower|Learner|Observer|Role|Session|Connection|Watch|Ship' \
		SKIP='MixesNoHistory|PastItsBacklog'
	$(MAKE) test-race PACKAGES='./server/internal/... ./quorum/...'

# Go's test cache cannot see the programs that these tests run.
interop_test = go test -tags interop -count=1 -timeout 20m

# Apache is 3.9.4, except where APACHE_RELEASE says otherwise. These tests run a second time, against 3.8.0.
interop_38 := Apache|DifferencesFrom38|Mixed|BothKinds|OtherKind|NeverHelps|LeaderIsGone|OldClientsBack|DifferentPoints
interop_38 := $(interop_38)|Ensemble(Roles|Swaps|Syncs|Drops|Confirms|DoesNotBegin|ThatBegan)
test-interop:
	$(interop_test) $(if $(SKIP),-skip '$(SKIP)') ./integration/...
	APACHE_RELEASE=3.8.0 $(interop_test) -run '$(interop_38)' -skip '/Paddock_leads_Paddock' ./integration
	$(if $(SKIP),,$(interop_test) ./integration/chdb -long)

# The slowest tests, and slow variants of tests that stay, so that CI fits 20 minutes on two slow cores.
interop_long := LeadersAreKilled|LossOfAnyMinority|ReplacesASilentLeader|UnlistedObserver|GrowsToFive
interop_long := $(interop_long)|DriversOnSeaweedFS|DriversOutliveFrozenServer|RestoreCommandEndsWellUnderFaults
interop_long := $(interop_long)|Ensemble(Roles|SyncsALearner)/Paddock_leads_Paddock|LossOfLeaders/Paddock_has
interop_long := $(interop_long)|TakeTurns/(plain|gz)|KillsUnderLoad/no_bucket|MinIOWasFrozen/minio|DeleteIsUndone/three
interop_long := $(interop_long)|FollowersOfAnApacheLeader|ReplacedWriterAdded/sync|FollowersOfTheOtherKind|MalformedWriteHasStalled
interop_long := $(interop_long)|SolrIndexes/two|RealClientsThroughARestart/(Java|zkCli)
interop_long := $(interop_long)|FromTheLogFiles/Apache_leads|FromTheLastReleaseUnderLoad/without|NamesWhatToChangeInAStore|ThanTheManualPrices
test-interop-short:
	$(MAKE) test-interop SKIP='$(interop_long)' interop_38='SameAnswersAsApache|DifferencesFrom38|DeparturesFromApache|EnsembleDrops'

# Both simulators. SEEDS=100000 runs that many seeds of each, FOR=10m runs fresh ones for that
# long, and SEED=7 replays one with a trace. The bucket's takes one core, so FROM=50001 lets two share a run.
.PHONY: sim-zab sim-bucket sim-mutants
sim: sim-zab sim-bucket

sim_test = go test -count=1 -timeout 0 -v -run '^TestSeeds$$'
sim_flags = $(if $(SEEDS),-seeds $(SEEDS)) $(if $(FOR),-for $(FOR)) $(if $(SEED),-seed $(SEED))
sim-zab:
	$(sim_test) ./quorum/internal/sim $(sim_flags)

sim-bucket:
	$(sim_test) ./server/internal/sim $(sim_flags) $(if $(FROM),-from $(FROM)) $(if $(WHERE),-where '$(WHERE)')

# Takes each rule of the bucket out in turn, and fails unless the simulator notices. ONLY=fence picks by name.
sim-mutants:
	go test -count=1 -timeout 0 -v -run '^TestMutants$$/($(ONLY))' ./server/internal/sim -mutant-seeds $(or $(SEEDS),10000)

# Five servers and MinIO under faults: see CONTRIBUTING.md. FAULTS=200 or FOR=10m
# says how long, SEED=7 repeats a schedule, APACHE=2 makes two servers Apache's, APACHE_RELEASE=3.8.0 picks their
# release, and DURABILITY=sync sets bucket.durability. The run has no network but its own, so the modules come first.
torture:
	go mod download
	go test -C integration/torture -tags torture -count=1 -timeout 0 -v -skip '^TestWipes$$' $(if $(DURABILITY),-durability $(DURABILITY)) \
		$(if $(FAULTS),-faults $(FAULTS)) $(if $(FOR),-for $(FOR)) $(if $(SEED),-seed $(SEED)) $(if $(APACHE),-apache $(APACHE)) \
		$(if $(GREED),-greed $(GREED))

# No run ends before it has dealt every kind of fault.
torture-short:
	go test -tags torture ./internal/base/clock
	$(MAKE) torture FAULTS=1 SEED=1

# With bucket.durability=sync, every server and disk is lost WIPES times under load. DURABILITY=async must fail.
.PHONY: test-wipes test-wipes-short
test-wipes:
	go mod download
	go test -C integration/torture -tags torture -count=1 -timeout 0 -v -run '^TestWipes$$' \
		$(if $(WIPES),-wipes $(WIPES)) $(if $(DURABILITY),-durability $(DURABILITY))

test-wipes-short:
	$(MAKE) test-wipes WIPES=5

# Every fuzz target in turn, each for FOR. ONLY=Log picks by name, and WORKERS=1 spares the other cores.
.PHONY: fuzz soak test-limits test-netns
fuzz:
	scripts/fuzz.sh $(or $(FOR),10s) "$(WORKERS)" "$(ONLY)"

# Churn in sessions, watches and ACLs, after which goroutines, descriptors, heap and disk must be flat.
soak:
	go test -tags soak -count=1 -timeout 0 -v -run '^TestSoak' ./server -soak $(or $(FOR),30m)

# Clients, callers, a follower and a bucket that stall, and crowds of hostile connections, under a cap on memory; and the
# peak of a follower that catches up. ONLY=Hostile/mix picks by name, and FOR=1m says how long each crowd runs. Linux only.
test-limits:
	go test -tags interop,limits -count=1 -timeout 0 -v -run '^Test(UnderAMemoryCap|PeakOf).*$(ONLY)' ./integration $(if $(FOR),-for $(FOR))

# Members that listen on every interface, in a network namespace of their own. Linux only.
test-netns:
	go test -tags netns -count=1 -exec "$(CURDIR)/scripts/in-netns.sh" -run '^TestInANamespace' ./server

# Crashes at every step and flips in every byte, of which "make test" takes a sample,
# and a real volume that fills. CUTS is the seeded power cuts at each step.
.PHONY: test-disks
test-disks:
	go test -tags disks -count=1 -timeout 0 -v -run '^Test(CrashSweep|FlipSweep|VolumeThat)' ./server -cuts $(or $(CUTS),3)

# The README's quick start, in a copy of the checkout and a network namespace of its own. Linux only.
# The build comes first, since modules cannot be fetched in there.
.PHONY: test-readme test-monitoring
test-readme: build
	go test -tags readme -count=1 -exec "$(CURDIR)/scripts/in-netns.sh" -run QuickStart ./integration/manual

# The alert rules and the dashboard. It needs: scripts/install-tools.sh monitoring
test-monitoring:
	go test -tags monitoring -count=1 ./integration/monitoring

# ClickHouse's part of test-interop. With DURABILITY=async, the loss of every disk must lose rows.
.PHONY: test-clickhouse
test-clickhouse:
	go test -tags interop -count=1 ./integration/clickhouse $(if $(DURABILITY),-durability $(DURABILITY))

tools:
	scripts/install-tools.sh

lint:
	scripts/lint.sh

# Paddock against Apache, as in: make bench ROWS=piped SERVERS=1 ONLY=paddock
# docs/performance.md explains the variables.
bench:
	go test -tags interop -timeout 0 -run '^$$' -bench . -benchtime 1x ./integration/speed \
		$(if $(ROWS),-rows $(ROWS)) $(if $(SERVERS),-servers $(SERVERS)) $(if $(ONLY),-only $(ONLY)) \
		$(if $(FOR),-for $(FOR)) $(if $(WARMUP),-warmup $(WARMUP)) $(if $(SIZE),-size $(SIZE)) $(if $(RUNS),-runs $(RUNS)) \
		$(if $(SET),-set $(SET)) $(if $(PROFILE),-profile $(abspath $(PROFILE)))

# A znode's newest versions among TXNS transactions, made at RATE a second. KEEP=DIR keeps the buckets for the next run.
.PHONY: bench-versions
bench-versions:
	go test -tags interop -timeout 0 -run '^$$' -bench . -benchtime 1x ./integration/versions \
		$(if $(TXNS),-txns $(TXNS)) $(if $(RATE),-rate $(RATE)) $(if $(RUNS),-runs $(RUNS)) $(if $(KEEP),-keep $(abspath $(KEEP)))

# Archives, Debian packages and checksums, in dist. As in: make dist VERSION=1.2.3 PLATFORMS=linux/amd64
.PHONY: dist image test-deploy test-containers
dist:
	scripts/release.sh dist $(PLATFORMS)

# As in: make image IMAGE=example.com/paddock:1.2.3 ARCH=arm64 DOCKER=podman
DOCKER ?= docker
IMAGE ?= paddock
ARCH ?= $(shell go env GOHOSTARCH)
image:
	scripts/release.sh image-context $(ARCH)
	BUILDAH_FORMAT=docker $(DOCKER) build --platform linux/$(ARCH) --tag $(IMAGE) dist/image

# The packages and the chart. It needs root or sudo, and: scripts/install-tools.sh deploy
test-deploy:
	DIST=bin/deploy VERSION=0.0.0-test scripts/release.sh dist linux/$(ARCH)
	DIST=bin/deploy VERSION=0.0.0-test scripts/release.sh image-context $(ARCH)
	go test -tags deploy -count=1 -run '^TestLastReleaseBuilds$$' ./integration/deploy
	go test -tags deploy -count=1 -parallel 8 -exec $(CURDIR)/scripts/isolated.sh ./integration/deploy

# The image and the Compose file, on the engine at DOCKER_HOST. Without that variable it
# starts a podman of its own, and needs root or sudo, and: scripts/install-tools.sh containers
test-containers:
	scripts/release.sh image-context
	go test -C integration/containers -count=1 -parallel 4 $(if $(DOCKER_HOST),,-exec '$(CURDIR)/scripts/isolated.sh $(CURDIR)/scripts/with-podman.sh')

# The web console in Chromium. It needs: scripts/install-tools.sh console
# SCREENSHOT=docs/console.png takes that picture afresh, and SHOTS=DIR keeps one of every page.
.PHONY: test-console
test-console: build
	go test -C integration/console -count=1 -parallel 2 \
		$(if $(SCREENSHOT),-screenshot $(abspath $(SCREENSHOT))) $(if $(SHOTS),-shots $(abspath $(SHOTS)))
