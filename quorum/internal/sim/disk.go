package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

// Flaw is a bug planted in every machine, to show that the checks can catch it.
type Flaw int

// The flaws.
const (
	// AckBeforeSync reports a write as durable before its fsync.
	AckBeforeSync Flaw = iota + 1
	// EpochBeforeHistory stores currentEpoch ahead of the history that a learner
	// is given, as Apache did before 3.9.2 (ZOOKEEPER-4785).
	EpochBeforeHistory
	// TrustEmptyDisk lets a peer that has lost its disk vote at once, as Apache does by default.
	TrustEmptyDisk
	// ForgetPending does not store a membership that has been proposed.
	ForgetPending
	// SyncWithoutQuorum has a leader answer a sync as soon as its own proposals have committed.
	SyncWithoutQuorum
	// ForgetCommitted does not store how far the log is committed.
	ForgetCommitted
	// ForkWithoutEveryVoter hides from the recovery rules that a voter is out of reach.
	ForkWithoutEveryVoter
	// ForkWithoutObservers hides from the recovery rules what the observers have.
	ForkWithoutObservers
	// ReleaseBeforeUpload lets commits go on while they are on their way to the bucket.
	ReleaseBeforeUpload
	// HoldAfterServing closes the gate only once Serve has returned, so learners do not wait for it.
	HoldAfterServing
	// IgnoreShipped starts a peer without what the bucket has.
	IgnoreShipped
	// IgnorePriority starts a peer without its priority.
	IgnorePriority
)

// disk is a data directory.
type disk struct {
	acceptedEpoch, currentEpoch int64

	trust        ensemble.Trust      // Intact also stands for none stored.
	timeline     int32               // The latest that it knows of; 0 if none.
	active, next ensemble.Membership // Unset until one is stored.
	forking      *timeline           // A timeline that its server may have created.
	// hasForgotten is true from a wipe until the next sync. Trust must come to reflect it.
	hasForgotten  bool
	rolledBackOn  int32
	isInitialized bool // An operator has let it vote though it is empty.

	historyID ensemble.HistoryID
	committed int64 // The last commit that its server has stored.

	log          history
	floor        int // How much of the log only a snapshot holds.
	synced       int // How much of it is sure to survive a crash.
	stalledUntil time.Duration
}

func (d *disk) String() string {
	return fmt.Sprintf("acceptedEpoch %d, currentEpoch %d, durable to %v, %v on timeline %d of history %x, with voters %v of %#x and pending %v",
		d.acceptedEpoch, d.currentEpoch, d.durable(), d.trust, d.timeline, d.historyID, d.active.Voters(), d.active.Version, d.next.Voters())
}

func (d *disk) durable() history { return d.log[:d.synced] }

// vote is how the disk would rank after a crash.
func (d *disk) vote() wire.Vote {
	return wire.Vote{Epoch: d.currentEpoch, Zxid: d.durable().last().Zxid}
}

// cut durably leaves the first n transactions.
func (d *disk) cut(n int) {
	d.log, d.synced, d.floor = slices.Clip(d.log[:n]), n, min(d.floor, n) // Snapshots may share what is cut.
}

// crash loses an end of what was never synced.
func (d *disk) crash(random seeded.Random) (lost int) {
	lost = len(d.log) - seeded.Pick(random, d.synced, random.Between(d.synced, len(d.log)))
	d.cut(len(d.log) - lost)
	return lost
}

func (d *disk) load(windowBytes int) ensemble.Stored {
	first := len(d.log)
	for ; first > d.floor && windowBytes > 0; first-- {
		windowBytes -= len(d.log[first-1].Data) + zab.EntryOverhead
	}
	stored := ensemble.Stored{AcceptedEpoch: d.acceptedEpoch, CurrentEpoch: d.currentEpoch, Base: d.log[:first].last().Zxid}
	stored.HistoryID, stored.Committed = d.historyID, d.committed
	if first > d.floor {
		stored.BaseData = d.log[first-1].Data
	}
	for _, r := range d.log[first:] {
		stored.Recent = append(stored.Recent, r.Entry)
	}
	return stored
}

// syncTime is how long an fsync takes if it begins now.
func (m *machine) syncTime() time.Duration {
	return max(m.disk.stalledUntil-m.w.now, 0) + m.w.UpTo(m.w.fsync)
}

// logWriter is an [ensemble.Log] with group commit.
type logWriter struct {
	*process
	flushed, reported int // Lengths of the disk's log.
	isSyncing         bool
	isRewriting       bool // A task has the files.
}

func (l *logWriter) Append(entries ...ensemble.Entry) {
	for _, e := range entries {
		l.append(e)
	}
}

func (l *logWriter) append(e ensemble.Entry) {
	z, _ := decodeWrite(e.Data)
	l.require(z == e.Zxid, "it logs a transaction under another's zxid")
	l.require(zxid.Follows(l.disk.log.last().Zxid, z), "it leaves a hole in its log")
	l.require(!l.isRewriting, "it logs while the log is rewritten")
	l.takeHistory()
	l.disk.log = l.disk.log.with(e)
	l.w.checker.logged(l.machine)
}

// takeHistory precedes each change to the log.
func (l *logWriter) takeHistory() {
	if l.w.Flaw == EpochBeforeHistory {
		l.disk.currentEpoch = l.disk.acceptedEpoch
	}
}

func (l *logWriter) Flush() {
	l.flushed = len(l.disk.log)
	l.sync()
}

func (l *logWriter) sync() {
	if l.isSyncing || l.reported == l.flushed {
		return
	}
	l.isSyncing = true
	batch, isEarly := l.disk.log[:l.flushed], l.skipsSync || l.w.Flaw == AckBeforeSync
	report := func() { l.report(batch) }
	if isEarly {
		l.soon(report)
	}
	l.after(l.syncTime(), func() {
		if l.disk.log.holds(batch) { // Once reported, it may have been cut.
			l.disk.synced = max(l.disk.synced, len(batch))
		}
		if !isEarly {
			l.soon(report)
		}
	})
}

func (l *logWriter) report(batch history) {
	l.tracef("has logged %v", batch)
	l.isSyncing, l.reported = false, len(batch)
	l.handle(func() { l.protocol.Zab.Logged(batch.last().Zxid) })
	l.sync()
}
