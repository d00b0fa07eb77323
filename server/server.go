// Package server runs a ZooKeeper server inside a Go program or test. It is the
// server that "paddock serve" runs. It reads no environment and keeps no global
// state, so one process can hold several.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/datadir"
	"github.com/paddock-zk/paddock/server/internal/image"
	"github.com/paddock-zk/paddock/server/internal/journal"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/upkeep"
	"github.com/paddock-zk/paddock/server/internal/words"
)

// ErrNoSession means that a session is not open on this server.
var ErrNoSession = chain.ErrNoSession

// Server is a running server. Its methods are safe for concurrent use.
type Server struct {
	cfg     *config.Config
	log     *slog.Logger
	dir     *datadir.Dir
	port    *port.Port
	logs    *datadir.LogWriter
	chain   *chain.Chain
	archive *archive.Archive // Nil without a bucket, as is shipper.
	shipper *archive.Shipper

	// The journal outlives the other tasks, as it commits their last writes.
	journal, tasks, upkeep group

	stopping  chan struct{}
	stopOnce  sync.Once
	done      chan struct{}
	logFailed bool // Read only once the journal has stopped.

	mu  sync.Mutex
	err error
}

// Start returns once the server serves clients. With a bucket and an empty
// disk, that can mean waiting; the log says for what. The context bounds only
// the start: stop the server with [Server.Close].
func Start(ctx context.Context, c Config) (*Server, error) { return start(ctx, c, vfs.OS) }

func start(ctx context.Context, c Config, openDir func(string) vfs.Dir) (_ *Server, err error) {
	s := &Server{
		log:      cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		stopping: make(chan struct{}),
		done:     make(chan struct{}),
	}
	if s.cfg, err = c.parse(s.log); err != nil {
		return nil, err
	}
	if s.dir, err = datadir.Open(s.cfg, openDir, s.log); err != nil {
		return nil, err
	}
	// Binding comes before recovery, so a server that cannot serve never forks.
	if s.port, err = port.Listen(s.cfg, s.log); err != nil {
		return nil, errors.Join(err, s.dir.Close())
	}
	s.port.Start((&words.Words{
		Config: s.cfg, Port: s.port, Dir: s.dir, Started: time.Now(),
		Shipper: func() *archive.Shipper { return s.shipper },
	}).Answer)
	if c.Bucket != nil {
		s.archive = archive.New(c.Bucket, s.dir.Snapshots.Path(""))
	}

	loaded, err := (&recovery.Recovery{Config: s.cfg, Dir: s.dir, Archive: s.archive, Log: s.log}).Run(ctx)
	if err == nil {
		err = s.dir.SpendInitialize()
	}
	if err == nil {
		s.logs, err = s.dir.OpenLog()
	}
	if err != nil {
		s.port.Close()
		return nil, errors.Join(err, s.dir.Close())
	}
	err = s.serve(loaded)
	go s.shutDown()
	if err != nil {
		s.stop(err)
		return nil, s.Close()
	}
	return s, nil
}

// serve wires up the write path, and opens the port to sessions.
func (s *Server) serve(loaded *image.Loader) error {
	groupCommit := journal.New(s.cfg.Storage, s.logs)
	s.chain = chain.New(s.cfg, loaded.Tree, groupCommit, s.log)
	missingIdentity, err := s.prepareShipper(loaded.Tree)
	if err != nil {
		return err
	}
	keeper := upkeep.New(s.cfg, s.dir, s.shipper, s.log)
	keeper.Logged(loaded.Records, loaded.Bytes)
	s.journal.start(func(ctx context.Context) {
		if err := groupCommit.Run(ctx, func(b journal.Batch) error { return s.synced(b, keeper) }); err != nil {
			s.failLog(err)
		}
	})
	if missingIdentity != nil {
		if err := s.chain.SetIdentity(missingIdentity); err != nil {
			return err
		}
	}
	s.upkeep.start(keeper.Run)
	s.tasks.start(s.chain.ExpireSilentSessions)
	s.tasks.start(s.chain.Sweep)
	if s.shipper != nil {
		s.tasks.start(s.ship)
	}
	s.port.Serve(s.chain)
	s.log.Info("serving", "address", s.Addr(), "zxid", zxid.Hex(s.chain.Committed()))
	return nil
}

// synced commits a batch: a standalone server is its own quorum.
func (s *Server) synced(batch journal.Batch, keeper *upkeep.Upkeep) error {
	if err := s.chain.Commit(batch.Last); err != nil {
		return err
	}
	if !keeper.Logged(batch.Count, len(batch.Records)) {
		return nil
	}
	if err := s.logs.Roll(); err != nil {
		return err
	}
	keeper.Snapshot(s.chain.Freeze())
	return nil
}

// prepareShipper returns the identity znode's contents if t lacks them.
func (s *Server) prepareShipper(t *tree.Tree) (missing []byte, err error) {
	if s.archive == nil {
		return nil, nil
	}
	id, stored, err := recovery.Identity(t, s.dir)
	if err != nil {
		return nil, err
	}
	if !stored {
		missing = id.Bytes()
	}
	s.shipper = s.archive.NewShipper(archive.ShipperConfig{
		Identity:  id,
		Logs:      s.dir.Logs,
		Floor:     s.dir.State().Floor,
		Committed: s.chain.Committed,
		Snapshot:  func() archive.Snapshot { return recovery.Snapshot(s.chain.Freeze(), s.cfg) },
		Interval:  s.cfg.Bucket.ShipInterval,
		Heartbeat: s.cfg.Bucket.Heartbeat,
		Logger:    s.log,
	})
	return missing, s.dir.UpdateState(func(state *datadir.State) { state.Identity = string(id.Bytes()) })
}

func (s *Server) ship(ctx context.Context) {
	if err := s.shipper.Run(ctx); err != nil {
		s.stop(fmt.Errorf("%w; this server has stopped so that clients see one history, and its data is kept", err))
	}
}

// Addr returns the host:port that the server listens on.
func (s *Server) Addr() string { return s.port.Addr().String() }

// ExpireSession ends a session as if it had timed out. When it returns, the
// session's ephemeral znodes are gone.
func (s *Server) ExpireSession(id int64) error { return s.chain.Expire(id) }
