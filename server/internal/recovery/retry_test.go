package recovery

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
)

func TestOnlyAFailureForGoodIsTriedLessAndLessOften(t *testing.T) {
	r := Recovery{Config: &config.Config{}}
	r.Config.Bucket.Heartbeat = 5 * time.Second
	damage := fmt.Errorf("restore: %w", bucket.ErrDamaged)
	var pause time.Duration
	var got []string
	for _, err := range []error{damage, damage, damage, damage, damage, damage, damage, fmt.Errorf("HTTP %d", 503), waiting("stale")} {
		pause = r.PauseAfter(err, pause)
		got = append(got, pause.String())
	}
	if got, want := strings.Join(got, " "), "2s 4s 8s 16s 32s 1m0s 1m0s 2s 2s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
