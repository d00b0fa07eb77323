package recovery

import (
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// Wait holds why a server does not serve. It is safe for concurrent use.
type Wait struct {
	mu     sync.Mutex
	reason string
	topic  string

	latest   error // The last reason that was reported.
	since    time.Time
	logged   error // The last reason that was logged.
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
		w.reason, w.topic = "", ""
		w.latest, w.logged = nil, nil
		return
	}
	w.reason = base.PrintableName(strings.Join(strings.Fields(reason.Error()), " "))
	w.topic = "a failure, which the log describes"
	if isWaiting(reason) {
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
	if last == nil {
		return true
	}
	isFailure := func(err error) bool { return !isWaiting(err) && !isPermanent(err) }
	if isFailure(reason) && isFailure(last) {
		return false
	}
	return reason.Error() != last.Error()
}
