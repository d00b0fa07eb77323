package election

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file is what Paddock peers learn of each other outside an election.

// announceAlive repeats our notification to the Paddock peers, who learn from it that we are up.
func (e *Election) announceAlive() {
	e.aliveAt = e.now + e.cfg.Tick
	for _, c := range e.contacts {
		if c.latest.Paddock {
			e.notify(c)
		}
	}
}

// Ships reports whether this peer is the one to ship to the bucket: the leader
// if it can, or else the live, serving peer with a bucket and the lowest id.
// For a moment two peers may both think so, which the bucket allows.
func (e *Election) Ships() bool {
	if !e.state.Serving || !e.state.HasBucket {
		return false
	}
	// Peers announce themselves once a tick, so one tick would be too short.
	timeout := time.Duration(max(e.cfg.SyncLimit, 2)) * e.cfg.Tick
	return e.state.Leader == e.cfg.ID || !slices.ContainsFunc(e.contacts, func(c *contact) bool {
		isLive := c.latest.Serving && e.now-c.heardAt < timeout
		// A leader's election connection can end before its term. To take its place would end sync.
		return c.hadBucket && (c.id == e.state.Leader || c.id < e.cfg.ID && isLive)
	})
}

// Abilities returns the other members, and what those within reach say that they can do.
func (e *Election) Abilities() (members []int64, said map[int64]ensemble.Abilities) {
	said = map[int64]ensemble.Abilities{}
	for _, m := range e.cfg.Members {
		if c := e.find(m.ID); c != nil && m.ID != e.cfg.ID {
			if members = append(members, m.ID); c.hasSpoken {
				said[m.ID] = ensemble.Abilities{
					VerifiesPasswords: c.latest.VerifiesPasswords, RunsExtensions: c.latest.RunsExtensions,
					HandsOver: c.latest.HandsOver, TakesAuthors: !c.latest.Paddock || c.latest.ReadsClaims,
				}
			}
		}
	}
	return members, said
}

// SetPriority tells the others how much this peer wants to lead.
func (e *Election) SetPriority(priority int32) {
	if e.state.Priority = priority; !e.resting {
		e.announceAlive()
	}
}

// Priority returns what a peer, or this one, last said of that.
func (e *Election) Priority(id int64) int32 {
	if c := e.find(id); c != nil {
		return c.latest.Priority
	} else if id == e.cfg.ID {
		return e.state.Priority
	}
	return 0
}

// BucketPeers returns what the other peers have said of their buckets.
func (e *Election) BucketPeers() (peers ensemble.BucketPeers) {
	for _, c := range e.contacts {
		if !c.hasSpoken {
			peers.Silent = append(peers.Silent, c.id)
			continue
		}
		if c.latest.HasBucket && !c.latest.ReadsClaims {
			peers.Outdated = append(peers.Outdated, c.id)
		}
		if c.isVoter && (!c.latest.HasBucket || !c.latest.ReadsClaims) {
			peers.CannotWait = append(peers.CannotWait, c.id)
		}
	}
	return peers
}
