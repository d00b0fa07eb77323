package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestBindWaitsOnlyForItsAddress(t *testing.T) {
	unnamed := &net.DNSError{IsNotFound: true}
	for name, c := range map[string]struct {
		tries, failures, wantCalls int
		failure, want              error
	}{
		"name appears":    {3, 2, 3, unnamed, nil},
		"tries run out":   {3, 9, 3, unnamed, unnamed},
		"address appears": {0, 20, 21, syscall.EADDRNOTAVAIL, nil},
		"port is taken":   {0, 9, 1, syscall.EADDRINUSE, syscall.EADDRINUSE},
		"server stops":    {0, 99, 31, unnamed, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*bindPause+time.Millisecond)
			defer cancel()
			calls := 0
			err := UntilBound(ctx, c.tries, slog.New(slog.DiscardHandler), func() error {
				if calls++; calls > c.failures {
					return nil
				}
				return fmt.Errorf("listen: %w", c.failure)
			})
			if calls != c.wantCalls || !errors.Is(err, c.want) {
				t.Errorf("%s: %d calls and %v, want %d and %v", name, calls, err, c.wantCalls, c.want)
			}
		})
	}
}
