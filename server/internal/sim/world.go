package sim

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

// world is one run. The simulator's goroutines hold mu at all times, except while they wait or call the product.
type world struct {
	mu sync.Mutex
	scenario
	seeded.Random
	checker

	seed       uint64
	began      time.Time
	ctx        context.Context
	end        context.CancelFunc
	running    sync.WaitGroup
	store      store
	sites      []*site
	operator   *machine
	machines   []*machine // The last is the operator's.
	started    sync.Cond  // A process has begun to take clients.
	inspector  *client    // The checker's own.
	replica    *replica
	pipeliners []*pipeliner
	folders    int      // Of their sessions so far.
	newest     *machine // The last to start a server.
	hasHung    bool
	isIdle     bool // Clients only read.
	streams    uint64

	// The script can wait for a number of requests, and so strike between two steps of a server.
	requestsLeft int
	requested    base.Signal

	counts    Counts
	trace     trace
	violation *Violation
}

func newWorld(seed uint64) *world {
	w := &world{seed: seed, Random: seeded.New(seed, 0), began: time.Now(), counts: Counts{}, requested: base.NewSignal()}
	w.ctx, w.end = context.WithCancel(context.Background())
	w.started.L, w.scenario, w.checker = &w.mu, drawScenario(w.Random), newChecker()
	return w
}

// newStream returns choices that do not depend on how many others have been made.
func (w *world) newStream() seeded.Random {
	w.streams++
	return seeded.New(w.seed, w.streams)
}

// errOver ends the script.
var errOver = new(int)

// run runs a script up to the first broken rule, and then ends every goroutine.
func (w *world) run(script func()) {
	w.mu.Lock()
	defer func() {
		if cause := recover(); cause != nil && cause != errOver {
			panic(cause)
		}
		w.end()
		for _, m := range w.machines {
			m.crash()
		}
		w.started.Broadcast()
		w.mu.Unlock()
		w.running.Wait()
	}()
	w.note("scenario %+v", w.scenario)
	script()
}

// spawn runs do on a goroutine of its own.
func (w *world) spawn(do func()) {
	w.running.Go(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		do()
	})
}

func (w *world) unlocked(do func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	do()
}

// sleep reports whether it slept for all of d.
func (w *world) sleep(ctx context.Context, d time.Duration) bool {
	w.mu.Unlock()
	defer w.mu.Lock()
	return base.Sleep(ctx, d) == nil
}

// runFor is for the script, which it ends if a rule is broken.
func (w *world) runFor(d time.Duration) {
	if !w.sleep(w.ctx, d) || w.ctx.Err() != nil {
		panic(errOver)
	}
}

// runForRequests is runFor, but ends sooner if the store gets n requests.
func (w *world) runForRequests(n int, d time.Duration) {
	w.requestsLeft = n
	w.unlocked(func() {
		select {
		case <-w.requested:
		case <-time.After(d):
		}
	})
	w.requestsLeft = 0
	w.runFor(0)
}

func (w *world) now() time.Duration { return time.Since(w.began) }

func (w *world) violate(rule Rule, format string, args ...any) {
	if w.ctx.Err() == nil {
		w.violation = &Violation{rule, w.seed, w.now(), fmt.Sprintf(format, args...)}
		w.note("%v", w.violation)
		w.end()
	}
}

// note adds to the trace. Its arguments must not change, since they are formatted only if that is read.
func (w *world) note(format string, args ...any) {
	if w.ctx.Err() == nil {
		w.trace = append(w.trace, event{w.now(), format, args})
	}
}

type event struct {
	at     time.Duration
	format string
	args   []any
}

type trace []event

func (t trace) String() string {
	var text strings.Builder
	for _, e := range t {
		fmt.Fprintf(&text, "%9.4f %s\n", e.at.Seconds(), fmt.Sprintf(e.format, e.args...))
	}
	return text.String()
}
