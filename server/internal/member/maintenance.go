package member

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file is planned work: moving the lead, and moving clients.

// HandOver has the leader make way for a voter, or for [ensemble.AnyVoter]. It returns who leads once this member serves again.
func (m *Member) HandOver(ctx context.Context, to int64) (leader int64, err error) {
	serving, changed := m.Port.Watch()
	if was := m.Peer.Status().Leader; serving != nil && was == to {
		return was, nil
	}
	if err := m.Peer.HandOver(to); err != nil {
		return 0, err
	}
	e := m.Config.Ensemble
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(e.SyncLimit+1)*e.Tick, errors.New("syncLimit has passed"))
	defer cancel()
	for serving = nil; serving == nil; serving, changed = m.Port.Watch() {
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, fmt.Errorf("no new leader serves yet, and %w; the leader's log says why", context.Cause(ctx))
		}
	}
	if leader = m.Peer.Status().Leader; to != ensemble.AnyVoter && leader != to {
		return leader, fmt.Errorf("an election came between, and server %d leads; try again", leader)
	}
	return leader, nil
}

// Drain makes the member not ready, passes the lead on if it can, and sends its clients to the others, over the given
// time. It returns how many connections it has ended. The member goes on voting, and takes no session until [Member.Undrain].
func (m *Member) Drain(ctx context.Context, over time.Duration) (gone int) {
	m.Port.SetDraining(true)
	m.yield(ctx)
	return m.dismissAll(ctx, over)
}

func (m *Member) yield(ctx context.Context) {
	m.Peer.SetPriority(ensemble.Draining)
	if m.Peer.Status().Role == ensemble.Leading {
		if _, err := m.HandOver(ctx, ensemble.AnyVoter); err != nil {
			m.Log.Info("draining as the leader", "reason", err)
		}
	}
}

// dismissAll looks again, since a handshake that was under way may have been given its session meanwhile.
func (m *Member) dismissAll(ctx context.Context, over time.Duration) (gone int) {
	for last := -1; last != gone && ctx.Err() == nil; over = 0 {
		last, gone = gone, gone+m.Port.Dismiss(ctx, math.MaxInt, over)
	}
	return gone
}

// Undrain lets the member take sessions, and the lead, again.
func (m *Member) Undrain() {
	m.Peer.SetPriority(m.Config.Ensemble.Priority)
	m.Port.SetDraining(false)
}
