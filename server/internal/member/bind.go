package member

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	bindPause       = time.Second
	triesPerWarning = 60
)

// UntilBound repeats bind while this machine lacks its name or address, as a new
// pod does for a while. With 0 tries, there is no limit.
func UntilBound(ctx context.Context, tries int, log *slog.Logger, bind func() error) error {
	for try := 1; ; try++ {
		err := bind()
		if _, unnamed := errors.AsType[*net.DNSError](err); try == tries || !unnamed && !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return err
		}
		if try%triesPerWarning == 1 {
			log.Warn("waiting for this server's address; if it never comes, check myid and the host on its server line", "try", try, "error", err)
		}
		if err := base.Sleep(ctx, bindPause); err != nil {
			return err
		}
	}
}
