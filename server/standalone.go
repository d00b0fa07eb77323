package server

import (
	"context"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// standalone is a server that is its own quorum: what its log has synced is committed.
type standalone struct {
	server *Server
	leader *chain.Leader
	tasks  base.TaskGroup

	synced atomic.Int64
	due    base.Signal // Signalled when synced moves.
}

// startStandalone returns a role to close, even with an error.
func (s *Server) startStandalone(state *chain.State) (*standalone, error) {
	r := &standalone{server: s, leader: chain.NewLeader(s.cfg, state, nil, s.store, s.log), due: base.NewSignal()}
	r.tasks.Start(r.commitAll)
	s.store.Start(r, r.logged)
	if s.shipping != nil {
		if _, err := s.shipping.KeepIdentity(r.leader.Chain); err != nil {
			return r, err
		}
		s.shipping.Take(r.leader.Chain)
	}
	r.tasks.Start(r.leader.ExpireSilentSessions)
	r.tasks.Start(r.leader.Reap)
	s.port.Serve(r.leader.Chain)
	s.log.Info("serving", "address", s.port.String(), "zxid", zxid.Hex(state.Applied()))
	return r, nil
}

func (r *standalone) logged(last int64) {
	r.synced.Store(last)
	r.due.Send()
}

// commitAll applies one batch while the next is being synced.
func (r *standalone) commitAll(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.due:
		}
		if !r.commit() {
			return
		}
	}
}

func (r *standalone) commit() bool {
	err := r.leader.Commit(r.synced.Load())
	if err != nil {
		r.Fail(err)
	}
	return err == nil
}

// FreezeCommitted catches up first, so that the snapshot needs no earlier log.
func (r *standalone) FreezeCommitted() *tree.View {
	if !r.commit() {
		return nil
	}
	return r.leader.State().Freeze()
}

func (r *standalone) Fail(cause error) {
	r.leader.Halt()
	r.server.stop(cause)
}

func (r *standalone) Close() error {
	_ = r.leader.Drain() // It fails only with the log, which has said why.
	r.tasks.Stop()
	return nil
}

func (r *standalone) EndsHistory() bool { return true }
