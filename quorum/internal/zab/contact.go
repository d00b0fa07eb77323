package zab

import (
	"time"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// contact tells for how long a peer has been out of touch with its leader, or a leader with its quorum.
// Its clients' sessions may have gone that long without being renewed.
type contact struct {
	at time.Duration
	// The last long gap, which may have been this peer's own stall. What it read just afterwards may be as old as that.
	gapStart, gapEnd time.Duration
	isUnheard        bool // The last ping said that the leader does not hear this learner, or a quorum.
}

func (p *Peer) noteContact() {
	c := &p.term.contact
	if p.now-c.at > p.cfg.Tick && p.term.service != nil {
		c.gapStart, c.gapEnd = c.at, p.now
	}
	c.at = p.now
}

func (p *Peer) silence() time.Duration {
	c := p.term.contact
	if c.gapEnd > 0 && c.at-c.gapEnd < p.cfg.Tick {
		return p.now - min(c.gapStart, c.at)
	}
	return p.now - c.at
}

// sendPing tells a learner for how long its sessions have gone unrenewed, if that is more than a heartbeat.
func (m *learnerMaster) sendPing(h *learnerHandler, number int64) {
	beat := m.cfg.Tick / beatsPerTick
	unheard := max(m.silence(), time.Duration(h.silence.listening+h.silence.backlogged)*beat)
	var data []byte
	if unheard > beat && h.HandsOver && h.stage == upToDate && m.service != nil {
		data = jute.AppendInt64(nil, int64(unheard))
	}
	m.send(h, wire.Append(nil, wire.Ping, number, data))
}

// noteHeard passes over the pings that an observer master sends by itself, which say nothing of the leader.
func (l *learner) noteHeard(packets []wire.Packet) {
	c, isHeard := &l.contact, false
	for i := range packets {
		switch p := &packets[i]; {
		case p.Type != wire.Ping:
			isHeard = true
		case len(p.Data) > 0:
			c.isUnheard, c.at = true, min(c.at, l.now-time.Duration(jute.NewReader(p.Data).Int64()))
		case p.Zxid != unasked:
			c.isUnheard, isHeard = false, true
		}
	}
	if isHeard && !c.isUnheard {
		l.noteContact()
	}
}
