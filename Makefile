# run, build and test need only Go. test-race also needs a C compiler, and the
# other targets need what "make tools" installs.

.PHONY: build run test test-race test-interop tools lint bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/paddock ./cmd/paddock

# As in: make run ARGS=conf/zoo.cfg
run: build
	bin/paddock serve $(ARGS)

test:
	go test ./...

test-race:
	go test -race ./...

# Go's test cache cannot see the programs that these tests run.
test-interop:
	go test -tags interop -count=1 -timeout 20m ./integration/...

tools:
	scripts/install-tools.sh

lint:
	scripts/lint.sh

bench:
	go test -tags interop -run '^$$' -bench . -benchtime 1x ./integration
