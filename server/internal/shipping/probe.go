package shipping

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/objectstore"
)

// longestRetry bounds the pause after a failure.
const longestRetry = time.Minute

// Prober tests a server's access to its bucket in the background; nothing waits for it.
// A member may stand by for months, and must not learn of a bad credential or key on
// the day that it has to ship. It is safe for concurrent use.
type Prober struct {
	Config *config.Config
	Bucket *bucket.Bucket
	Log    *slog.Logger

	// Only Run uses these two.
	warned  time.Time
	advised []string

	mu     sync.Mutex
	result ProbeResult
	wake   context.CancelFunc // Ends the pause.
}

// ProbeResult is what the last probe found, as mntr shows it.
type ProbeResult struct {
	// Access is pending, ok, denied, no_key or failing.
	Access string
	// Conditional is unknown, yes or no. A failed probe leaves it as it was.
	Conditional string
	Fault       health.Fault
}

// Result returns what is known so far.
func (p *Prober) Result() ProbeResult {
	p.mu.Lock()
	defer p.mu.Unlock()
	return ProbeResult{cmp.Or(p.result.Access, "pending"), cmp.Or(p.result.Conditional, "unknown"), p.result.Fault}
}

// Run probes at once, and then at intervals until ctx ends.
func (p *Prober) Run(ctx context.Context) {
	cfg := p.Config.Bucket
	for retry := cfg.Heartbeat; ; {
		found, err := p.probe(ctx)
		if ctx.Err() != nil {
			return
		}
		p.report(found, err)
		pause := cfg.ProbeInterval
		if err == nil {
			retry = cfg.Heartbeat
		} else {
			pause, retry = min(pause, retry, longestRetry), min(2*retry, longestRetry)
		}
		if p.sleep(ctx, pause); ctx.Err() != nil {
			return
		}
	}
}

func (p *Prober) sleep(ctx context.Context, pause time.Duration) {
	ctx, wake := context.WithTimeout(ctx, pause)
	defer wake()
	p.mu.Lock()
	p.wake = wake
	p.mu.Unlock()
	<-ctx.Done()
}

// ProbeNow cuts the pause before the next probe short.
func (p *Prober) ProbeNow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake != nil {
		p.wake()
	}
}

func (p *Prober) probe(ctx context.Context) (ProbeResult, error) {
	found, name := p.Result(), "access"
	if e := p.Config.Ensemble; e != nil {
		name += "-" + strconv.FormatInt(e.ID, 10)
	}
	conditional, err := p.Bucket.Probe(ctx, name)
	if err == nil {
		found.Conditional = "no"
		if conditional {
			found.Conditional = "yes"
		}
		if p.Config.Ensemble != nil { // A standalone server always ships, and so reads.
			err = p.Bucket.CheckReadable(ctx)
		}
	}
	switch found.Fault = health.FaultOf(err); {
	case err == nil:
		found.Access = "ok"
	case errors.Is(err, objectstore.ErrNoKey):
		found.Access = "no_key"
	case errors.Is(err, objectstore.ErrDenied):
		found.Access = "denied"
	default:
		found.Access = "failing"
	}
	return found, err
}

// report logs each change, and a lasting failure once an interval.
func (p *Prober) report(found ProbeResult, err error) {
	before, url := p.Result(), p.Bucket.String()
	if found.Conditional == "no" && before.Conditional != "no" {
		p.Log.Warn("the store does not honour conditional writes (If-None-Match); shipping works, but no server will restore "+
			"by itself once every disk is lost: run 'paddock restore' then, or "+bucket.ConditionalRemedy, "bucket", url)
	}
	for _, advice := range p.Bucket.Advice() {
		if !slices.Contains(p.advised, advice) {
			p.advised = append(p.advised, advice)
			p.Log.Warn("check the bucket's settings", "bucket", url, "advice", advice)
		}
	}
	switch {
	case err != nil && (found.Access != before.Access || time.Since(p.warned) >= p.Config.Bucket.ProbeInterval):
		p.warned = time.Now()
		p.Log.Warn("this server cannot use its bucket in full; repair that before it has to ship or restore", "bucket", url, "error", err)
	case err == nil && before.Access != "ok" && before.Access != "pending":
		p.Log.Info("this server can use its bucket again", "bucket", url)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result = found
}
