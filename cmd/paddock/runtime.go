package main

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"runtime"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

// This file fits the Go runtime to a server. It acts on the whole process,
// so only the command calls it, and it yields to the runtime's own variables.

// limitMemory has the collector keep within nine tenths of the container's
// memory, unless GOMEMLIMIT is set. Go follows a container's CPU limit by itself.
func limitMemory(ctx context.Context, log *slog.Logger) {
	limit, err := memlimit.Set(memlimit.WithRefreshInterval(ctx, time.Minute)) // A running container can be resized.
	switch {
	case errors.Is(err, memlimit.ErrCgroupsNotSupported), errors.Is(err, memlimit.ErrNoCgroup):
	case err != nil:
		log.Warn("cannot follow the container's memory limit; set GOMEMLIMIT if there is one", "error", err)
	case limit < math.MaxInt64:
		log.Info("keeping memory within a limit", "limit", humanize.IBytes(uint64(limit)))
	}
}

// fewCores is the most cores on which one blocked thread measurably slows the server.
const fewCores = 4

// addSpareThread makes up for the thread that waits in the log's sync, whose place
// the runtime is slow to give to another. Where a container's CPU limit has
// lowered the count, that stands.
func addSpareThread() {
	if cores := runtime.NumCPU(); cores <= fewCores && runtime.GOMAXPROCS(0) == cores && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(cores + 1)
	}
}
