package sim

import (
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

// This file ends terms while pipeliners have writes in flight.

func (w *world) runTermFaults() {
	for range w.Between(2, 5) {
		seeded.Pick(w.Random, w.handOver, w.handOver, w.handOverUnshipped, w.loseLeader, w.breakLinks, w.outrunLink, w.strandSession, w.strandSession)()
		w.runFor(w.Span(w.beat, w.beats(8))) // In a term's first second, a word waits.
		w.sites[0].each(w.countHolds)
	}
}

func (w *world) moment() time.Duration { return w.now() + w.UpTo(w.beats(2)) }

// catchWrites has every pipeliner write, and mostly keeps some of that from being committed.
func (w *world) catchWrites() {
	switch m := seeded.Pick(w.Random, w.sites[0].machines...); w.IntN(4) {
	case 0:
		m.cut(w.moment())
	case 1:
		w.home().cut(w.moment())
	case 2:
		w.home().loseStore(w.moment())
	}
	for _, c := range w.pipeliners {
		c.urged.Send()
	}
}

func (w *world) handOver() {
	w.catchWrites()
	w.askForHandOver()
}

// handOverUnshipped gives the next leader writes that no member can get into the bucket yet.
func (w *world) handOverUnshipped() {
	until := w.now() + w.beats(w.Between(3, 6))
	w.home().site.each(func(m *machine) { m.loseStore(until) })
	w.runFor(w.UpTo(w.think))
	w.askForHandOver()
	w.runFor(w.beat)
	w.planAudit()()
}

func (w *world) askForHandOver() {
	m, word := w.home(), "ydld"
	if w.OneIn(2) {
		m, word = seeded.Pick(w.Random, m.site.machines...), "rqld"
	}
	if p := m.process; p.takesClients() {
		w.note("%s is sent %s", p.name, word)
		w.spawn(func() { w.inspector.ask(p, word) })
	}
}

// loseLeader may also stop it cleanly, and so drain it.
func (w *world) loseLeader() {
	m := w.home()
	w.catchWrites()
	w.runFor(dialTime + w.UpTo(w.latency))
	m.endProcess()
	w.runFor(w.UpTo(w.beat))
	m.start()
}

// breakLinks has a member come back to the same leader, which has yet to commit what it was sent.
func (w *world) breakLinks() {
	w.home().loseStore(w.moment())
	w.catchWrites()
	w.runFor(2 * dialTime)
	if p := seeded.Pick(w.Random, w.sites[0].machines...).process; p != nil {
		p.loseLinks()
	}
}

// outrunLink has a member, and then its clients, come back while their writes linger on its old link.
// It prefers an observer, since a leader drops the old link of a follower that dials again.
func (w *world) outrunLink() {
	p := seeded.Pick(w.Random, w.pipeliners...).server
	if last := w.sites[0].machines[len(w.sites[0].machines)-1]; last.isObserver() {
		p = last.process
	}
	if p == nil {
		return
	}
	until := w.now() + w.Span(w.beat, w.lease())
	w.note("%s has what it sends on its links delayed until %v", p.name, until)
	for _, link := range p.links() {
		link.resendsAt = until
	}
	for _, c := range w.pipeliners {
		c.returnsTo = c.server
		c.urged.Send()
	}
	w.runFor(2 * dialTime)
	p.loseLinks()
}

// links returns the connections between a leader or a master and a learner.
func (p *process) links() (links []*conn) {
	for socket := range p.sockets {
		if socket.peer.id != 0 && socket.addr.Port() != electionPort && socket.peer.addr.Port() != electionPort {
			links = append(links, socket)
		}
	}
	return links
}

func (p *process) loseLinks() {
	p.w.note("%s loses its links", p.name)
	for _, link := range p.links() {
		link.close()
	}
}

// strandSession cuts a member off with writes in flight, whose session moves on. The lead may move too before the member is back.
func (w *world) strandSession() {
	c := seeded.Pick(w.Random, w.pipeliners...)
	if c.server == nil {
		return
	}
	c.server.cut(w.now() + w.Span(w.beats(2), w.beats(8)))
	c.leaves = true
	c.urged.Send()
	if w.runFor(w.UpTo(w.beats(3))); !w.OneIn(3) {
		w.askForHandOver()
	}
}

func (w *world) countHolds(m *machine) {
	if p := m.process; p.takesClients() && m.pausedUntil < w.now() {
		metrics := w.inspector.ask(p, "mntr")
		for milestone, key := range map[Milestone]string{heldConnections: "zk_held_connections_resumed", writesProposedAgain: "zk_writes_proposed_again"} {
			more := max(int(metricOf(metrics, key))-p.counted[milestone], 0)
			w.counts[milestone], p.counted[milestone] = w.counts[milestone]+more, p.counted[milestone]+more
		}
	}
}
