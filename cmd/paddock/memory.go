package main

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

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
