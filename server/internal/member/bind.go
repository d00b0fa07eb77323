package member

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"syscall"
	"time"
)

const bindPause = time.Second

// untilBound repeats bind while this machine lacks its name or address, as a new
// pod does for a while. With 0 tries, there is no limit.
func untilBound(ctx context.Context, tries int, log *slog.Logger, bind func() error) error {
	for try := 1; ; try++ {
		err := bind()
		if _, unnamed := errors.AsType[*net.DNSError](err); try == tries || !unnamed && !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return err
		}
		log.Warn("waiting for this server's address", "try", try, "error", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(bindPause):
		}
	}
}
