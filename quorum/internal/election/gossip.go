package election

import (
	"slices"
	"time"
)

// gossip repeats our notification to the Paddock peers, who learn from it that we live.
func (e *Election) gossip() {
	e.gossipAt = e.now + e.cfg.Tick
	for _, c := range e.contacts {
		if c.said.Paddock {
			e.tell(c)
		}
	}
}

// Ships reports whether this peer is the one to ship to the bucket: the leader
// if it can, or else the live, serving peer with a bucket and the lowest id.
// For a moment two peers may both think so, which the bucket allows.
func (e *Election) Ships() bool {
	if !e.mine.Serving || !e.mine.HasBucket {
		return false
	}
	// Gossip comes once a tick, so one tick's patience would be too little.
	patience := time.Duration(max(e.cfg.SyncLimit, 2)) * e.cfg.Tick
	return e.mine.Leader == e.cfg.ID || !slices.ContainsFunc(e.contacts, func(c *contact) bool {
		isLive := c.said.Serving && e.now-c.saidAt < patience
		return c.said.HasBucket && (c.id == e.mine.Leader || c.id < e.cfg.ID && isLive)
	})
}

// VerifiesPasswords returns the other members, and what those within reach say of [wire.Trailer.VerifiesPasswords].
func (e *Election) VerifiesPasswords() (members []int64, said map[int64]bool) {
	said = map[int64]bool{}
	for _, m := range e.cfg.Members {
		if c := e.find(m.ID); c != nil && m.ID != e.cfg.ID {
			if members = append(members, m.ID); c.hasSpoken {
				said[m.ID] = c.said.VerifiesPasswords
			}
		}
	}
	return members, said
}
