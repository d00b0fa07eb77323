package rig

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// feedInterval leaves the cores to the servers, also while an application refuses every write at once.
const feedInterval = 20 * time.Millisecond

// Feed writes records to an application one by one, tries none twice, and notes which were acknowledged.
type Feed struct {
	t       testing.TB
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu           sync.Mutex
	acknowledged []string
	failures     map[string]int
	last         error
}

// StartFeed calls write with 0, 1, 2 and so on, until [Feed.Stop] or the end of the test.
// Write returns the id of its record. Errors are counted by their text.
func StartFeed(t testing.TB, write func(n int) (id string, err error)) *Feed {
	ctx, cancel := context.WithCancel(t.Context())
	f := &Feed{t: t, cancel: cancel, failures: map[string]int{}}
	f.running.Go(func() {
		pace := time.Tick(feedInterval)
		for n := 0; ctx.Err() == nil; n++ {
			f.note(write(n))
			<-pace
		}
	})
	return f
}

func (f *Feed) note(id string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last = err; err == nil {
		f.acknowledged = append(f.acknowledged, id)
	} else {
		f.failures[err.Error()]++
	}
}

func (f *Feed) progress() (count int, last error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.acknowledged), f.last
}

// Await waits until so many more records are acknowledged.
func (f *Feed) Await(more int) {
	f.t.Helper()
	before, _ := f.progress()
	testkit.Await(f.t, "writes to be acknowledged", func() error {
		if count, last := f.progress(); count < before+more {
			return fmt.Errorf("%d of %d are, and the last gave: %w", count-before, more, last)
		}
		return nil
	})
}

// Stop waits for the write in flight, and logs what the application has answered.
func (f *Feed) Stop() {
	f.t.Helper()
	f.cancel()
	f.running.Wait()
	f.t.Logf("%d writes were acknowledged", len(f.acknowledged))
	for text, count := range f.failures {
		f.t.Logf("%d failed with: %s", count, text)
	}
}

// Audit returns an error unless found has each acknowledged id of a stopped feed exactly once.
func (f *Feed) Audit(found []string) error {
	counts := map[string]int{}
	for _, id := range found {
		counts[id]++
	}
	wrong := slices.DeleteFunc(slices.Clone(f.acknowledged), func(id string) bool { return counts[id] == 1 })
	if len(wrong) > 0 {
		return fmt.Errorf("%d of %d acknowledged records are lost or repeated: %v", len(wrong), len(f.acknowledged), wrong)
	}
	return nil
}
