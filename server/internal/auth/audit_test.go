package auth

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
)

// gatedHandler takes no audit event until it opens, and counts its records by message.
type gatedHandler struct {
	slog.Handler
	open   chan struct{}
	counts chan string
}

func (h gatedHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h gatedHandler) Handle(_ context.Context, record slog.Record) error {
	if record.Message == "audit" {
		<-h.open
	}
	h.counts <- record.Message
	return nil
}

func TestEventsThatCannotWaitStayBoundedAndAreNotLostInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events, size = 200, 1 << 20
		h := gatedHandler{slog.DiscardHandler, make(chan struct{}), make(chan string, events+1)}
		log := base.NewAsyncLog(h)
		l, err := OpenAuditLog(config.Audit{Enabled: true}, faultfs.New().Dir, "self", log)
		if err != nil {
			t.Fatal(err)
		}
		path := strings.Repeat("x", size)
		for range events {
			l.EphemeralGone(1, path)
			time.Sleep(auditOverflowDelay / 10)
		}
		if held := l.queue.Backlog().Bytes; held > auditOverflowBytes+2*size {
			t.Errorf("it holds %d bytes", held)
		}
		if err := l.Close(); err == nil || !strings.Contains(err.Error(), "has stalled") {
			t.Errorf("Close gave %v", err)
		}
		close(h.open)
		synctest.Wait()
		if got := len(h.counts); got != events+1 {
			t.Errorf("%d events came out, want %d and the failed start", got, events)
		}
	})
}
