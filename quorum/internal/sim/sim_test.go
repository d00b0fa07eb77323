package sim

import (
	"bytes"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const quickSeeds, flawSeeds = 500, 10_000

var (
	seedCount = flag.Uint64("seeds", quickSeeds, "run this many seeds, from 1")
	duration  = flag.Duration("for", 0, "run seeds for this long, from a random one")
	replay    = flag.Uint64("seed", 0, "run only this seed, with a trace")
)

func TestSeeds(t *testing.T) {
	if *replay != 0 {
		counts, err := Run(*replay, Options{Trace: os.Stdout})
		if err != nil {
			t.Fatal(err)
		}
		t.Log(counts)
		return
	}
	first, count, began := uint64(1), *seedCount, time.Now()
	if *duration > 0 {
		first, count = 1+rand.Uint64N(1e15), math.MaxUint64
	}
	var (
		mu      sync.Mutex
		workers sync.WaitGroup
		total   Counts
		ran     uint64
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for ran < count && !t.Failed() && (*duration == 0 || time.Since(began) < *duration) {
				seed := first + ran
				ran++
				mu.Unlock()
				counts, err := Run(seed, Options{})
				mu.Lock()
				for milestone, n := range counts {
					total[milestone] += n
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds from %d, in %v: %v", ran, first, time.Since(began).Round(time.Millisecond), total)
	if missing := slices.Index(total[:], 0); missing >= 0 && !t.Failed() {
		t.Errorf("the seeds prove too little, as they had no %v", Milestone(missing))
	}
}

func TestPlantedFlawsAreCaught(t *testing.T) {
	// Few seeds show these, so the search begins at one that has.
	skipped := map[Flaw]uint64{ForkWithoutObservers: 8100, ForgetCommitted: 1259}
	for name, test := range map[string]struct {
		flaw   Flaw
		breaks Rule
	}{
		"an ack before fsync":             {AckBeforeSync, Durability},
		"currentEpoch before the history": {EpochBeforeHistory, NoLoss},
		"a vote from a wiped disk":        {TrustEmptyDisk, Durability},
		"a sync without a quorum":         {SyncWithoutQuorum, FreshSync},
		"a forgotten commit":              {ForgetCommitted, NoDeletion},
		"a fork without every voter":      {ForkWithoutEveryVoter, SafeFork},
		"a forgotten reconfig":            {ForgetPending, NoLoss},
		"a fork without the observers":    {ForkWithoutObservers, Observed},
		"a release before the upload":     {ReleaseBeforeUpload, Gated},
		"a gate that closes late":         {HoldAfterServing, Gated},
		"a start that ignores the bucket": {IgnoreShipped, NotBehind},
		"a priority that is ignored":      {IgnorePriority, Preferred},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range uint64(flawSeeds) {
				seed := skipped[test.flaw] + 1 + i
				_, err := Run(seed, Options{Flaw: test.flaw})
				violation, caught := errors.AsType[*Violation](err)
				if !caught || violation.Rule != test.breaks { // A flaw can break other rules too.
					continue
				}
				if !strings.Contains(err.Error(), "make sim-zab SEED=") {
					t.Errorf("want a replayable breach of %q, got %v", test.breaks, err)
				}
				if _, err := Run(seed, Options{}); err != nil {
					t.Errorf("the seed fails without the flaw too: %v", err)
				}
				t.Log(err)
				return
			}
			t.Errorf("%d seeds did not catch it", flawSeeds)
		})
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	for seed := uint64(1); seed <= 20; seed++ {
		var first, second bytes.Buffer
		traced, _ := Run(seed, Options{Trace: &first})
		_, _ = Run(seed, Options{Trace: &second})
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d gives no trace, or two different ones", seed)
		}
		if untraced, _ := Run(seed, Options{}); untraced != traced {
			t.Errorf("seed %d counts %v with a trace, and %v without", seed, traced, untraced)
		}
	}
}
