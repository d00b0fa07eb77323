package sim

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

// machine is what outlives a process.
type machine struct {
	seat
	w      *world
	config ensemble.Config
	disk   disk
	routes []route // To each machine.

	process   *process // Nil while it is down.
	hasServed bool
	isLost    bool // The ensemble must do without it for good.
}

func newMachine(w *world, s seat) *machine {
	return &machine{seat: s, w: w, config: w.configOf(s), routes: make([]route, len(w.seats))}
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

// abstains reports whether a process that started now would withhold its vote.
func (m *machine) abstains() bool {
	return m.joinsLate && m.disk.currentEpoch == 0 && len(m.disk.log) == 0
}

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
	m.w.counts[writesLostInCrashes] += m.disk.crash(m.w.dice)
	bootAt = m.w.outage(m.w.longestTimeout())
	m.bootAt(bootAt)
	return bootAt
}

// cutPower is exit without a word to anybody.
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
