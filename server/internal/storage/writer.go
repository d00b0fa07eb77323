package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/journal"
)

// This file writes to a running server's data directory: it joins the
// journal, the log files and their upkeep.

// Owner is told what becomes of proposals. One goroutine calls Synced.
type Owner interface {
	// Synced says that the log is durable up to last. An error stops the store.
	Synced(last int64) error
	// FreezeCommitted returns the state for a snapshot, or nil while that may
	// hold what is not committed.
	FreezeCommitted() *tree.View
	// Fail says that nothing more will be synced.
	Fail(error)
}

// Writer takes proposals through its Journal.
type Writer struct {
	*journal.Journal
	dir    *Dir
	keeper *snapshotter

	logging, upkeep base.TaskGroup
	// rewriting keeps a rewrite from coming between a snapshot's freeze and its roll.
	rewriting sync.Mutex

	mu   sync.Mutex
	logs *LogWriter // Nil once it has failed or closed.
}

var errNoLog = errors.New("the log is closed")

// OpenWriter returns a store that goes on from loaded. bucket may be nil.
func OpenWriter(cfg *config.Config, dir *Dir, loaded *tree.Loader, bucket Shipper, m *metrics.Disk, log *slog.Logger) (*Writer, error) {
	logs, err := dir.OpenLog()
	if err != nil {
		return nil, err
	}
	s := &Writer{dir: dir, logs: logs, keeper: newSnapshotter(cfg, dir, bucket, log)}
	s.Journal = journal.New(cfg.Storage, s, m)
	s.keeper.Loaded(loaded)
	return s, nil
}

// Start begins to log what is proposed.
func (s *Writer) Start(owner Owner) {
	s.upkeep.Start(s.keeper.Run)
	s.logging.Start(func(ctx context.Context) {
		if err := s.Run(ctx, func(batch journal.Batch) error { return s.synced(batch, owner) }); err != nil {
			owner.Fail(err)
		}
	})
}

// Append implements [journal.Log].
func (s *Writer) Append(records []byte, first, last int64) error {
	return s.useLogs(func() error { return s.logs.Append(records, first, last) })
}

func (s *Writer) synced(batch journal.Batch, owner Owner) error {
	if err := owner.Synced(batch.Last); err != nil || !s.keeper.Logged(batch.Count, len(batch.Records)) {
		return err
	}
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	view := owner.FreezeCommitted()
	if view == nil {
		return nil
	}
	err := s.useLogs(func() error { return s.logs.Roll() })
	if err == nil {
		s.keeper.Snapshot(view)
	}
	return err
}

// useLogs abandons the log at its first failure.
func (s *Writer) useLogs(use func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs == nil {
		return errNoLog
	}
	err := use()
	if err == nil {
		return nil
	}
	if s.logs != nil {
		_ = s.logs.Close() // The first error is the one to tell.
		s.logs = nil
	}
	return fmt.Errorf("the transaction log failed, so the server has stopped: %w; "+
		"no acknowledged write is lost: free space or replace the disk, and start again", err)
}

// Rewrite gives change the directory to itself. The journal must be idle.
func (s *Writer) Rewrite(change func() error) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	return s.keeper.Pause(func() error {
		if err := s.closeLogs(); err != nil {
			return err
		}
		if err := change(); err != nil {
			return err
		}
		logs, err := s.dir.OpenLog()
		if err == nil {
			s.mu.Lock()
			s.logs = logs
			s.mu.Unlock()
		}
		return err
	})
}

func (s *Writer) closeLogs() error {
	return s.useLogs(func() error {
		if err := s.logs.Roll(); err != nil {
			return err
		}
		logs := s.logs
		s.logs = nil
		return logs.Close()
	})
}

// CloseLog syncs what was proposed, and ends the log.
func (s *Writer) CloseLog() error {
	s.logging.Stop()
	if err := s.closeLogs(); !errors.Is(err, errNoLog) {
		return err
	}
	return nil // It failed earlier, and said so.
}

// Close waits for a snapshot that is being written.
func (s *Writer) Close() { s.upkeep.Stop() }
