package sim

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// machine is what outlives a process.
type machine struct {
	serverSpec
	w            *world
	config       ensemble.Config
	disk, backup disk
	routes       []route // To each machine.

	process    *process      // Nil while it is down.
	isLost     bool          // The ensemble must do without it for good.
	readsUntil time.Duration // Until then, its client sends only syncs.
}

func newMachine(w *world, s serverSpec) *machine {
	return &machine{serverSpec: s, w: w, config: w.configOf(s), routes: make([]route, len(w.specs))}
}

func (m *machine) String() string { return fmt.Sprintf("server %d", m.id) }

func (m *machine) tracef(format string, args ...any) {
	if m.w.Trace != nil {
		m.w.tracef("%v: %s", m, fmt.Sprintf(format, args...))
	}
}

func (m *machine) bootAt(at time.Duration) {
	m.w.schedule(at, nil, func() {
		if !m.isLost {
			startProcess(m)
		}
	})
}

// trust is what a process that started now would make of the disk.
func (m *machine) trust() ensemble.Trust {
	d, cfg, stored := &m.disk, m.recoveryConfig(), ""
	if d.trust != ensemble.Intact || d.isInitialized {
		stored = d.trust.String()
	}
	return cfg.Trust(stored, d.acceptedEpoch > 0 || len(d.log) > 0)
}

// isIntact reports whether the machine has synced with the latest timeline, and has all that it acknowledged.
func (m *machine) isIntact() bool {
	return m.trust() == ensemble.Intact && m.disk.currentEpoch > 0 && !m.disk.isRolledBack() && m.disk.log.timeline() == m.w.bucket.latest().number
}

// cannotVote reports whether the ensemble has to do without the machine's vote:
// it has lost its disk or a part of it, or has never had the latest timeline.
func (m *machine) cannotVote() bool {
	trust := m.trust()
	return m.disk.hasForgotten || m.disk.isRolledBack() || trust == ensemble.Empty || trust == ensemble.Recovering ||
		m.disk.log.timeline() != m.w.bucket.latest().number
}

// configure returns zoo.cfg, with the memberships that the disk holds.
func (m *machine) configure() ensemble.Config {
	cfg := m.config
	if m.w.Flaw == IgnorePriority {
		cfg.Priority = 0
	}
	if d := &m.disk; d.active.IsSet() {
		cfg.Members, cfg.Version, cfg.Next = d.active.Members, d.active.Version, d.next
	}
	return cfg
}

func (m *machine) isVoter() bool { return m.w.checker.members.IsVoter(m.id) }

func (m *machine) load() ensemble.Stored {
	stored := m.disk.load(m.w.windowBytes)
	stored.Trust, stored.Lineage, stored.Preloads = m.trust(), m.lineage(), m.w.forks && len(m.disk.log) == 0
	stored.IsForking = m.disk.forking != nil
	if m.w.Flaw == ForgetCommitted {
		stored.Committed = 0
	}
	return stored
}

func (m *machine) lineage() ensemble.Lineage { return lineageOf(m.disk.timeline) }

// service returns the term that the machine serves, or nil.
func (m *machine) service() *service {
	if m.process == nil {
		return nil
	}
	return m.process.replica.service
}

// exit ends the process. The kernel closes its sockets, and the machine starts another.
func (m *machine) exit() (bootAt time.Duration) {
	p := m.process
	m.process, p.isDead = nil, true
	for _, s := range p.sockets {
		s.close()
	}
	m.w.counts[writesLostInCrashes] += m.disk.crash(m.w.Random)
	bootAt = m.w.outage(m.w.longestTimeout())
	m.bootAt(bootAt)
	return bootAt
}

// cutPower is exit without closing any socket.
func (m *machine) cutPower() {
	for _, s := range m.process.sockets {
		s.vanish()
	}
	m.isolate(m.exit())
}

func (m *machine) isolate(until time.Duration) {
	for _, other := range m.w.machines {
		m.routeTo(other).block(until)
		other.routeTo(m).block(until)
	}
}
