package recovery

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/printable"
	"github.com/paddock-zk/paddock/internal/wake"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/archive"
)

// waiting is a reason not to go on yet, with what an operator can do about it.
type waiting string

func (w waiting) Error() string { return string(w) }

// permanent is a failure that no retry will cure.
type permanent struct{ error }

func isPermanent(err error) bool {
	_, marked := errors.AsType[permanent](err)
	return marked || slices.ContainsFunc([]error{
		objectstore.ErrNoBucket, objectstore.ErrDenied,
		archive.ErrDamaged, archive.ErrTooNew, archive.ErrNotEmpty, archive.ErrNoTimeline,
	}, func(target error) bool { return errors.Is(err, target) })
}

// Wait holds why a server does not serve. It is safe for concurrent use.
type Wait struct {
	mu       sync.Mutex
	reason   string
	topic    string
	latest   error // The last one reported, which has held since a time.
	since    time.Time
	logged   error
	loggedAt time.Time
}

// Reason returns one line, or "" if the server waits for nothing.
func (w *Wait) Reason() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reason
}

// Topic returns the start of the reason, without the times and request ids that keep changing.
func (w *Wait) Topic() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topic
}

var firstClauseEnd = regexp.MustCompile(`[;:] `)

// Set stores a reason, or with nil, clears it.
func (w *Wait) Set(reason error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if reason == nil {
		w.reason, w.topic, w.latest, w.logged = "", "", nil, nil
		return
	}
	w.reason, w.topic = printable.Name(strings.Join(strings.Fields(reason.Error()), " ")), "a failure, which the log describes"
	if _, waits := errors.AsType[waiting](reason); waits {
		w.topic = firstClauseEnd.Split(w.reason, 2)[0]
	}
}

// Report is Set, and logs a reason that is new or a minute old, once it has held
// for a time. One that passes in a moment could give advice that does harm.
func (w *Wait) Report(log *slog.Logger, reason error, after time.Duration) {
	w.Set(reason)
	w.mu.Lock()
	defer w.mu.Unlock()
	if isNew(reason, w.latest) {
		w.latest, w.since = reason, time.Now()
	}
	if time.Since(w.since) >= after && (isNew(reason, w.logged) || time.Since(w.loggedAt) > time.Minute) {
		w.logged, w.loggedAt = reason, time.Now()
		log.Warn("not serving yet", "reason", reason)
	}
}

// isNew is false for one failure of the bucket after another, though their request ids differ.
func isNew(reason, last error) bool {
	isFailure := func(err error) bool {
		_, waits := errors.AsType[waiting](err)
		return !waits && !isPermanent(err)
	}
	return last == nil || reason.Error() != last.Error() && (!isFailure(reason) || !isFailure(last))
}

// PauseAfter is how long to leave the bucket alone after err, given the pause before.
// It grows while err is one that only an operator can cure: each try may fetch the whole tree.
func (r *Recovery) PauseAfter(err error, before time.Duration) time.Duration {
	if isPermanent(err) {
		return min(max(2*before, r.retryPause()), time.Minute)
	}
	return r.retryPause()
}

// retryPause is how long to leave the bucket alone after a reason to wait.
func (r *Recovery) retryPause() time.Duration { return min(r.Config.Bucket.Heartbeat, 2*time.Second) }

// persist repeats step until it succeeds, fails for good, or ctx ends.
func (r *Recovery) persist(ctx context.Context, step func() error) error {
	defer r.Wait.Set(nil)
	var last error
	for {
		err := step()
		if err == nil || isPermanent(err) {
			return err
		}
		if ctx.Err() == nil {
			r.Wait.Report(r.Log, err, 0)
			last = err
		}
		if wake.After(ctx, r.retryPause()) != nil {
			return errors.Join(ctx.Err(), last)
		}
	}
}
