package zab

import "time"

// contact tells for how long a peer has been out of touch with its leader, or a leader with its quorum.
// Its clients' sessions may have gone that long without being renewed.
type contact struct {
	at time.Duration
	// The last long gap, which may have been this peer's own stall. What it read just afterwards may be as old as that.
	gapStart, gapEnd time.Duration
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
		return p.now - c.gapStart
	}
	return p.now - c.at
}
