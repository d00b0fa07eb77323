package recovery

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
)

func TestOnlyReasonsThatLastAreLoggedAndEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Wait
		var logged strings.Builder
		log := slog.New(slog.NewTextHandler(&logged, nil))
		report := func(reason error, then time.Duration) {
			w.Report(log, reason, time.Second)
			if got := w.Reason(); got != reason.Error() {
				t.Errorf("mntr has %q, want %q", got, reason)
			}
			time.Sleep(then)
		}
		for range 3 {
			report(rules.Waiting("lasting"), time.Second)
			report(rules.Waiting("lasting"), time.Second)
			report(rules.Waiting("fleeting"), time.Millisecond)
		}
		for id := range 3 {
			report(fmt.Errorf("failed request %d", id), time.Second)
		}
		for text, want := range map[string]int{"lasting": 1, "fleeting": 0, "failed request": 1} {
			if got := strings.Count(logged.String(), text); got != want {
				t.Errorf("%q was logged %d times, want %d", text, got, want)
			}
		}
	})
}

func TestReasonFromTheBucketSteersNoTerminal(t *testing.T) {
	var w Wait
	w.Set(fmt.Errorf("%w: 1/logs/\x1b[2J\nzk_forged", bucket.ErrDamaged))
	if got := w.Reason(); !strings.Contains(got, `1/logs/\x1b[2J zk_forged`) {
		t.Errorf("mntr has %q", got)
	}
}
