package server

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

// standalone is a server that is its own quorum: what its log has synced is committed, unless a gate holds it back.
type standalone struct {
	server *Server
	leader *chain.Leader
	tasks  base.TaskGroup

	synced, released atomic.Int64
	onLogged         atomic.Pointer[func(zxid int64)]
	due              base.Signal // Signalled when synced or released moves.
}

// startStandalone returns a role to close, even with an error.
func (s *Server) startStandalone(ctx context.Context, state *chain.State) (*standalone, error) {
	r := &standalone{server: s, leader: chain.NewLeader(chain.New(s.cfg, state, s.log), nil, s.store), due: base.NewSignal()}
	r.leader.BeginEpoch(s.recovery.Epoch)
	r.released.Store(math.MaxInt64)
	r.tasks.Start(r.commitAll)
	s.store.Start(r, r.logged)
	if s.shipping != nil {
		if err := r.startShipping(ctx); err != nil {
			return r, err
		}
	} else if err := shipping.RecordTerm(r.leader.Term, bucket.NewTerm(state.Applied(), 0)); err != nil {
		return r, err
	}
	r.tasks.Start(r.leader.ExpireSilentSessions)
	r.tasks.Start(r.leader.Reap)
	s.port.Serve(r.leader.Chain)
	s.log.Info("serving", "address", s.port.String(), "zxid", zxid.Hex(state.Applied()))
	return r, nil
}

// startShipping returns once the server may serve.
func (r *standalone) startShipping(ctx context.Context) error {
	s := r.server
	s.shipping.BeginTerm(shipping.Term{Chain: r.leader.Term, Gate: r, IsRecorded: s.recovery.HasForked})
	if err := s.shipping.KeepIdentity(); err != nil {
		return err
	}
	opened := s.shipping.Take()
	if opened == nil {
		return nil
	}
	defer s.recovery.Wait.Set(nil)
	for ticks := time.Tick(min(s.cfg.Bucket.Heartbeat, time.Second)); ; {
		select {
		case <-opened:
			r.leader.ExtendSessions(s.cfg.Lease())
			r.tasks.Start(r.restartOnLapse)
			return nil
		case <-ticks:
			if reason := s.shipping.Held(); reason != nil {
				s.recovery.Wait.Report(s.log, reason, 0)
			}
		case <-s.life.Done():
			return ErrNotServing
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.shipping.Held())
		}
	}
}

// restartOnLapse goes back to the start, where the server waits for its bucket and finds out what became of it.
func (r *standalone) restartOnLapse(ctx context.Context) {
	s := r.server
	if !r.leader.AwaitLapse(ctx) {
		return
	}
	s.recovery.Wait.Set(rules.Waiting(shipping.ErrLapsed.Error()))
	s.port.Pause()
	r.leader.Halt()
	s.log.Warn("stopped serving", "cause", shipping.ErrLapsed)
	go func() { // The restart waits for this task.
		s.parts.Lock()
		defer s.parts.Unlock()
		if s.role == role(r) && !s.isStopping() {
			_ = s.restartAlone(r, func() error { return nil }) // It has stopped the server with the cause.
		}
	}()
}

// Hold implements [shipping.Gate]. Nothing is in flight.
func (r *standalone) Hold(onLogged func(zxid int64)) (committed int64) {
	r.released.Store(r.leader.State().Applied())
	r.onLogged.Store(&onLogged)
	return r.released.Load()
}

// Release implements [shipping.Gate].
func (r *standalone) Release(last int64) {
	if last > r.released.Load() {
		r.released.Store(last)
		r.due.Send()
	}
}

func (r *standalone) logged(last int64) {
	r.synced.Store(last)
	if onLogged := r.onLogged.Load(); onLogged != nil {
		(*onLogged)(last)
	}
	if r.released.Load() > r.leader.State().Applied() {
		r.due.Send()
	}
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
	err := r.leader.Commit(min(r.synced.Load(), r.released.Load()))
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
	_ = r.leader.Drain() // It fails only with the log or the lease, which have said why.
	r.tasks.Stop()
	return nil
}

func (r *standalone) EndsHistory() bool { return true }
