package zab

import (
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file passes a learner's writes, syncs and revalidations to the leader's service, in
// their order. That can take long, so the link's reader goes on with pings and ACKs meanwhile.

const (
	// requestOverhead is what an inbox charges for a request beyond its bytes, and identityOverhead for each identity.
	requestOverhead, identityOverhead = 128, 32
	// maxJobBytes ends a run of writes, so that the service gets to its other callers.
	maxJobBytes = 512 << 10
)

// inbox is what a learner has asked for, and the service has yet to finish.
type inbox struct {
	jobs   []job
	bytes  int
	isBusy bool               // The first job has been started.
	spare  []ensemble.Request // For the next run of writes.
}

// job is a run of writes, a revalidation, or with neither, a sync.
type job struct {
	from     ensemble.Origin
	writes   []ensemble.Request
	resuming *ensemble.Session
	bytes    int
}

func (p *Peer) isInboxFull(h *learnerHandler) bool { return h.inbox.bytes > p.cfg.WindowBytes }

func (l *leader) originOf(h *learnerHandler, packet *wire.Packet) ensemble.Origin {
	from := ensemble.Origin{Server: h.ID, Link: h.number, Newest: l.links}
	if h.HandsOver && packet.Zxid != wire.None {
		from.Relay = packet.Zxid
	}
	return from
}

// add takes a REQUEST or a REVALIDATE.
func (in *inbox) add(from ensemble.Origin, packet *wire.Packet) error {
	size := requestOverhead + len(packet.Data)
	for _, who := range packet.Who {
		size += identityOverhead + len(who.Scheme) + len(who.ID)
	}
	in.bytes += size
	if packet.Type == wire.Revalidate {
		sessions, err := packet.Sessions()
		if err == nil {
			in.jobs = append(in.jobs, job{from: from, resuming: &sessions[0], bytes: size})
		}
		return err
	}
	req, err := packet.Request()
	switch {
	case err != nil:
		return err
	case req.Op == int32(proto.OpSync):
		in.jobs = append(in.jobs, job{bytes: size})
	default:
		run := in.openRun(from)
		run.writes, run.bytes = append(run.writes, req), run.bytes+size
	}
	return nil
}

// openRun returns the job that the next write joins.
func (in *inbox) openRun(from ensemble.Origin) *job {
	n := len(in.jobs)
	if n == 0 || n == 1 && in.isBusy || len(in.jobs[n-1].writes) == 0 || in.jobs[n-1].from != from || in.jobs[n-1].bytes >= maxJobBytes {
		in.jobs, in.spare = append(in.jobs, job{from: from, writes: in.spare}), nil
	}
	return &in.jobs[len(in.jobs)-1]
}

// finish removes the first job.
func (in *inbox) finish() {
	done := in.jobs[0]
	if clear(done.writes); done.writes != nil {
		in.spare = done.writes[:0]
	}
	in.jobs[0] = job{}
	in.jobs, in.bytes, in.isBusy = in.jobs[1:], in.bytes-done.bytes, false
}

// serveInbox takes the syncs at the front of an inbox, and starts the job after them.
func (l *leader) serveInbox(h *learnerHandler) {
	for in := &h.inbox; len(in.jobs) > 0 && !in.isBusy; {
		service := l.service.(ensemble.LeaderService)
		switch next := in.jobs[0]; {
		case len(next.writes) > 0:
			in.isBusy = true
			h.start(func() { service.Forwarded(next.from, next.writes) }, func() { l.finishJob(h) })
		case next.resuming != nil:
			l.cfg.Metrics.Revalidations.Add(1)
			l.revalidate(h, service, next.from, *next.resuming)
		default:
			in.finish()
			l.takeSync(h)
		}
	}
}

// revalidate leaves a learner waiting if the service has stopped, since the term is then about to end.
func (l *leader) revalidate(h *learnerHandler, service ensemble.LeaderService, from ensemble.Origin, s ensemble.Session) {
	var isOpen, hasMoved bool
	h.inbox.isBusy = true
	h.start(func() { isOpen, hasMoved = service.Revalidate(from, s) }, func() {
		if hasMoved || !isOpen {
			l.send(h, wire.AppendRevalidated(nil, s.ID, isOpen))
			l.finishJob(h)
		}
	})
}

func (l *leader) finishJob(h *learnerHandler) {
	h.inbox.finish()
	l.serveInbox(h)
	l.Flush()
}

// start has run called beside the link's reader, and then next, unless the learner has been dropped.
func (h *learnerHandler) start(run, next func()) {
	h.link.Start(Task{func() error { run(); return nil }, func() {
		if h.stage != dropped {
			next()
		}
	}})
}
