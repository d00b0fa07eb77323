package sim

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/protocol"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

const never = time.Duration(math.MaxInt64 / 2) // It leaves room to add to it.

// process drives a peer as package quorum does. Wherever that driver lets go of
// its lock, this one lets other events in.
type process struct {
	*machine
	protocol *protocol.Peer
	replica  *replica
	log      *logWriter
	mesh     *mesh
	recovery recoverer
	sockets  []*socket

	began       time.Duration
	timerAt     time.Duration
	pausedUntil time.Duration
	isLooking   bool
	isWorking   bool
	isDrained   bool
	busyFor     time.Duration // How long the present task takes.
	backlogged  []*link       // They wait for the disk or the service before they read on.

	isStopping, isClosed, isDead bool
}

func startProcess(m *machine) {
	w := m.w
	p := &process{machine: m, began: w.now, timerAt: never}
	m.process = p
	// A fork must be safe even if this read of the bucket fails. But only the bucket knows of an operator's restore.
	isRestored := slices.ContainsFunc(w.bucket[m.disk.timeline:], func(t *timeline) bool { return t.isOperators })
	if latest := w.bucket.latest().number; lineageOf(latest).Replaces(m.lineage()) && m.disk.forking == nil && (isRestored || w.OneIn(2)) {
		m.stepAside(latest)
	}
	p.recovery.process, p.recovery.rules.Config = p, m.recoveryConfig()
	m.tracef("starts with %v", &m.disk)
	p.log, p.replica, p.mesh = &logWriter{process: p}, &replica{process: p}, newMesh(p)
	stored := p.openDisk()
	stored.Shipped = m.askShipped()
	p.protocol = protocol.New(zab.Config{
		Config: m.configure(), Stored: stored, Log: p.log, Replica: p.replica, Dial: p.dial, Logger: p.newLogger(),
		WindowBytes: w.windowBytes, RolloverAt: w.rolloverAt, NewHistoryID: w.newHistoryID, IsLeased: w.isGated,
	}, m.hasBucket, p.notify)
	p.wake()
}

// openDisk starts the log and the replica from all that the disk holds.
func (p *process) openDisk() ensemble.Stored {
	stored, n := p.load(), len(p.disk.log)
	p.log.flushed, p.log.reported = n, n
	p.replica.applied, p.replica.base = n, stored.Base
	return stored
}

func (w *world) newHistoryID() ensemble.HistoryID { return ensemble.HistoryID(w.Uint64()).Confirmed() }

func (p *process) newLogger() *slog.Logger {
	if p.w.Trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// Write takes a line of the peer's log to the trace.
func (p *process) Write(line []byte) (int, error) {
	p.tracef("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func (p *process) notify(to int64, msg []byte) {
	n, err := wire.ParseNotification(msg)
	p.require(err == nil, "it sends a malformed notification")
	wasLooking := p.isLooking
	p.isLooking = n.Role == ensemble.Looking
	if p.isLooking && !wasLooking && p.w.inFaultPhase() && p.w.OneIn(p.w.inflatedVoteOdds) {
		p.soon(p.inflateVote)
	}
	p.mesh.send(to, msg)
}

// run does something now, if the process can.
func (p *process) run(do func()) {
	switch {
	case p.isDead:
	case p.w.now < p.pausedUntil:
		p.w.schedule(p.pausedUntil+p.w.UpTo(p.w.wakeUp), p, do)
	default:
		do()
	}
}

func (p *process) after(delay time.Duration, do func()) { p.w.schedule(p.w.now+delay, p, do) }

// soon does something once a goroutine has woken up for it.
func (p *process) soon(do func()) { p.after(p.w.UpTo(p.w.wakeUp), do) }

// handle gives the peer one event.
func (p *process) handle(event func()) {
	p.enter()
	event()
	p.leave()
}

// enter begins an event.
func (p *process) enter() { p.protocol.Advance(p.w.now - p.began) }

// leave ends an event.
func (p *process) leave() {
	deadline := p.protocol.Settle()
	if deadline <= p.w.now-p.began {
		p.w.violate(Recovery, "%v spins: it has settled, and is due again at once", p)
	}
	if deadline < p.timerAt && !p.isClosed {
		p.timerAt = deadline
		p.w.schedule(p.began+deadline, p, func() {
			if p.timerAt == deadline {
				p.wake()
			}
		})
	}
	if !p.isWorking && (p.isClosed || p.protocol.Zab.HasTask()) {
		p.isWorking = true
		p.soon(p.work)
	}
	p.recovery.wake()
	p.backlogged = slices.DeleteFunc(p.backlogged, func(l *link) bool {
		mayRead := !p.protocol.Zab.IsBacklogged(l) || l.err != nil // A real link learns of its end from a failed ping.
		if mayRead {
			p.soon(l.read)
		}
		return mayRead
	})
}

func (p *process) wake() { p.handle(func() { p.timerAt = never }) }

// work takes the next task. Its effect comes later, and its Done later still.
func (p *process) work() {
	task, ok := p.protocol.Zab.NextTask()
	p.isWorking = ok
	if !ok {
		if p.isClosed {
			p.finish()
		}
		return
	}
	p.replica.leader = p.protocol.Zab.Status().Leader
	p.soon(func() {
		p.busyFor = p.w.busyTime(p.w.UpTo(p.w.wakeUp))
		err := task.Run()
		if errors.Is(err, errTorn) && p.w.OneIn(2) {
			p.exit()
			return
		}
		p.after(p.busyFor, func() { p.report(task, err) })
	})
}

func (p *process) report(task zab.Task, err error) {
	p.log.isRewriting = false
	p.enter()
	if err == nil {
		task.Done()
	} else {
		p.protocol.Zab.Fail(err)
		p.shut()
	}
	p.leave()
	p.work()
}

// stop is a graceful stop, after a moment for the writes in flight.
func (p *process) stop() {
	p.isStopping = true
	p.after(p.w.UpTo(p.w.roundTrip()), func() { p.handle(p.shut) })
}

func (p *process) shut() {
	if !p.isClosed {
		p.isStopping, p.isClosed, p.timerAt = true, true, never
		p.protocol.Close()
	}
}

// finish follows a closed peer's last task.
func (p *process) finish() {
	p.require(p.replica.service == nil, "it has closed, and never stopped its service")
	p.tracef("exits")
	p.disk.synced = len(p.disk.log)
	p.exit()
}

// require holds the peer to its contract.
func (p *process) require(holds bool, otherwise string) {
	if !holds {
		p.w.violate(Contract, "%v: %s", p, otherwise)
	}
}
