package election

import "github.com/paddock-zk/paddock/quorum/ensemble"

// This file gives an id to a history that began without one: under Apache, under
// an earlier release, or with a fork.

// Identify tells the others the id of the history that this peer serves.
func (e *Election) Identify(id ensemble.HistoryID) {
	if e.state.HistoryID != id {
		e.state.HistoryID = id
		if e.state.Serving {
			e.broadcast()
		}
	}
}

// NextHistoryID returns the id that a serving peer with no confirmed one should have.
// A learner takes its leader's, and a leader takes a follower's. A leader makes an id,
// and later confirms it, only while every voter serves under it and agrees.
func (e *Election) NextHistoryID(newID func() ensemble.HistoryID) ensemble.HistoryID {
	own, leads := e.state.HistoryID, e.state.Leader == e.cfg.ID
	allAgree := leads
	for _, c := range e.contacts {
		isInTerm := c.latest.Serving && c.latest.Leader == e.state.Leader && c.latest.Epoch == e.state.Epoch
		switch theirs := c.latest.HistoryID; {
		case !c.isVoter:
		case !isInTerm || !c.latest.ChecksHistory:
			allAgree = false
		case theirs != 0 && (c.id == e.state.Leader || leads && (own == 0 || theirs.IsConfirmed())):
			return theirs
		case theirs != own:
			allAgree = false
		}
	}
	switch {
	case !allAgree:
		return own
	case own == 0:
		return newID().Tentative()
	}
	return own.Confirmed()
}
