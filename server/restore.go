package server

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// This file carries out the snapshots and restores that an operator asks for.

func (s *Server) snapshot() (storage.OpenSnapshot, error) {
	s.parts.Lock()
	defer s.parts.Unlock()
	if s.isStopping() {
		return storage.OpenSnapshot{}, ErrNotServing
	}
	return s.store.Snapshot(s.role)
}

// beginSnapshot must not wait for the parts: a stop holds them while it waits for the caller's connection.
func (s *Server) beginSnapshot() (int64, error) {
	if s.dir == nil {
		return 0, errors.New("this server is a replica, and has no disk")
	}
	if !s.parts.TryLock() {
		return 0, errors.New("the server is stopping, or busy with a snapshot or a restore: try again after that")
	}
	defer s.parts.Unlock()
	if s.isStopping() {
		return 0, ErrNotServing
	}
	return s.store.BeginSnapshot(s.role)
}

func (s *Server) restore(ctx context.Context, t *tree.Tree) error {
	s.parts.Lock()
	defer s.parts.Unlock()
	if s.isStopping() {
		return ErrNotServing
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)() // A stop ends the restore too.
	upload, err := s.recovery.PlanUpload(ctx, t)
	if err != nil {
		return err
	}
	if m, ok := s.role.(*member.Member); ok {
		return m.Restore(ctx, upload)
	}
	return s.restoreAlone(ctx, s.role.(*standalone), upload)
}

// restoreAlone keeps clients waiting through the restart.
func (s *Server) restoreAlone(ctx context.Context, old *standalone, upload *recovery.Upload) error {
	defer s.port.Hold()()
	return s.restartAlone(old, func() error {
		_, err := upload.Commit(ctx, old.leader.State().Applied())
		return err
	})
}

// restartAlone is a stop and a start, with a step between them.
func (s *Server) restartAlone(old *standalone, between func() error) error {
	if err := s.suspend(old); err != nil {
		s.stop(err)
		return err
	}
	state, failed := old.leader.State(), between()
	// Whatever became of that step, and of the caller, the server must come back.
	loaded, err := s.recovery.Run(s.life)
	if err == nil {
		state.Replace(loaded.Tree)
		err = s.openStore(loaded)
	}
	if err == nil {
		s.role, err = s.startStandalone(s.life, state)
	}
	if err != nil && !s.isStopping() {
		s.stop(err)
	}
	return errors.Join(failed, err)
}

// suspend answers the writes in flight, ships them, and lets go of the disk.
func (s *Server) suspend(r *standalone) error {
	s.port.Pause()
	err := r.Close()
	r.leader.Halt()
	err = errors.Join(err, s.store.CloseLog())
	if s.shipping != nil {
		if err := s.shipping.Close(r.EndsHistory); err != nil {
			s.log.Warn("the bucket may lack the last writes from before this restart", "error", err)
		}
		s.shipping.BeginTerm(shipping.Term{})
	}
	s.store.Close()
	s.role, s.store = nil, nil
	return err
}
