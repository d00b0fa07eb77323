package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/quorum/internal/election"
)

// recoveryTimeout is how long recovery may take from the end of the last fault. A dead
// connection takes MaxSilence to notice, and a peer may wait out one leader that
// has gone and then one term that cannot begin. A wiped one may wait for its promises to lapse.
func (w *world) recoveryTimeout() time.Duration {
	if !w.mayNeedTimeout && !w.forks && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.isLost && len(w.machines) > 3 }) {
		return 4 * time.Second // The pauses between redials and between elections do not grow with the tick.
	}
	return election.MaxSilence + 2*w.longestTimeout() + w.ticks(2*w.initLimit)
}

// awaitRecovery requires that all machines come to serve one epoch with one
// shipper, that each then gets a write and a sync through, and that this lasts.
func (w *world) awaitRecovery() {
	w.tracef("no more faults begin")
	// To outlast every timeout costs many steps, so only some runs do.
	steady := seeded.Pick(w.Random, 0, 0, 0, w.ticks(w.syncLimit+1))
	for {
		w.await("the servers do not all serve one epoch", w.allServe)
		if !w.isLeadSettled() {
			w.awaitPreferredLeader()
			continue
		}
		probed := w.probe()
		isOver := func() bool {
			return slices.ContainsFunc(probed, func(s *service) bool { return s.isStopped || s.isDead })
		}
		isHealthy := func() bool {
			return !isOver() && !slices.ContainsFunc(probed, (*service).isBehind) && hasOneShipper(probed)
		}
		w.await("a request is not answered, or there is not one shipper", func() bool { return isOver() || isHealthy() })
		if !w.runUntil(w.now+steady, func() bool { return !isHealthy() }) {
			w.tracef("the ensemble has recovered")
			return
		}
	}
}

func (w *world) await(otherwise string, done func() bool) {
	for !w.runUntil(w.faultsUntil+w.recoveryTimeout(), done) || w.now > w.faultsUntil+w.recoveryTimeout() {
		if w.now >= w.faultsUntil+w.recoveryTimeout() { // A stop that ends late puts faultsUntil off.
			w.violate(Recovery, "%v after the last fault, %s:%s", w.recoveryTimeout(), otherwise, w.describe())
		}
	}
}

func (w *world) allServe() bool {
	var epoch int64
	for _, m := range w.machines {
		if m.isLost {
			continue
		}
		s := m.service()
		if s == nil || s.isStopping || epoch != 0 && s.term.Epoch() != epoch {
			return false
		}
		epoch = s.term.Epoch()
	}
	return true
}

// probe has each client send a write and a sync.
func (w *world) probe() (probed []*service) {
	for _, m := range w.machines {
		if m.isLost {
			continue
		}
		s := m.service()
		probed, s.awaited = append(probed, s), s.written+1
		s.soon(func() {
			if !s.isStopped {
				s.write()
				s.sync()
				s.flush()
			}
		})
	}
	return probed
}

func (s *service) isBehind() bool {
	return s.acknowledged < max(s.awaited, s.written) || len(s.syncs)+len(s.revalidations) > 0 || s.applied < len(s.w.checker.committed)
}

// hasOneShipper is also true if none has a bucket to ship to.
func hasOneShipper(services []*service) bool {
	var shippers, wanted int
	for _, s := range services {
		if s.hasBucket {
			wanted = 1
		}
		if s.ships {
			shippers++
		}
	}
	return shippers == wanted
}

// describe gives each machine a line.
func (w *world) describe() string {
	var b strings.Builder
	for _, m := range w.machines {
		fmt.Fprintf(&b, "\n\t%v has %v", m, &m.disk)
		if m.isLost {
			b.WriteString("; lost")
		}
		if m.process != nil {
			status := m.process.protocol.Status()
			fmt.Fprintf(&b, "; %s under %d, in %s", status.Role.Mode(), status.Leader, status.Phase)
		}
		if s := m.service(); s != nil {
			fmt.Fprintf(&b, "; behind %t, ships %t, priority %d", s.isBehind(), s.ships, s.presentPriority())
		}
	}
	return b.String()
}
