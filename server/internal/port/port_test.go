package port

import (
	"log/slog"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestWordsDoNotWaitForTheLookUpOfANewAddress(t *testing.T) {
	p, err := Listen(&config.Config{Network: config.Network{Address: "127.0.0.1"}}, new(metrics.Registry), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	testkit.DuringLookUp(t, func() {
		if err := p.Move("moved.test", 0); err != nil {
			t.Errorf("it did not stay where it was: %v", err)
		}
	}, func() { p.Connections() })
}
