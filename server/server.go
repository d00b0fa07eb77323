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
	"net/netip"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/host"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/status"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

var (
	// ErrNoSession means that a session is not open.
	ErrNoSession = chain.ErrNoSession
	// ErrNotServing means that the server has stopped, or has no leader.
	ErrNotServing = chain.ErrStopped
)

// Server is a running server. Its methods are safe for concurrent use.
type Server struct {
	cfg      *config.Config
	log      *slog.Logger // It is logQueue's, so it may be called under any lock.
	logQueue *base.AsyncLog
	metrics  *metrics.Registry
	monitor  *admin.Monitor // Nil if it could not start.
	dir      *storage.Dir   // Nil on a replica.
	port     *port.Port
	admin    *admin.Server
	orders   *admin.Orders
	audit    *auth.AuditLog
	recovery *recovery.Recovery
	bucket   *bucket.Bucket // Nil without a bucket, as is shipping.
	shipping *shipping.Shipping
	probing  base.TaskGroup
	replica  *replica.Replica // Nil on any other server.

	// A restore replaces these two.
	parts base.LongMutex
	store *storage.Writer
	role  role

	life context.Context // Ends when the server begins to stop.
	end  context.CancelFunc
	done chan struct{}

	mu  sync.Mutex
	err error
}

// role is how a server commits: alone, or as a member of an ensemble.
type role interface {
	storage.Owner
	// Close finishes the writes in flight.
	Close() error
	// EndsHistory reports, after Close, whether no server goes on.
	EndsHistory() bool
}

// Start returns once a standalone server or a replica serves clients, or a member of an
// ensemble listens for its peers: see [Server.AwaitServing]. With a bucket and an
// empty disk, that can mean waiting; the log says for what. The context bounds
// only the start: stop the server with [Server.Close].
func Start(ctx context.Context, c Config) (*Server, error) { return start(ctx, c, host.From(ctx).Disk) }

func start(ctx context.Context, c Config, openDir func(string) vfs.Dir) (_ *Server, err error) {
	s := &Server{
		logQueue: base.NewAsyncLog(cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).Handler()),
		metrics:  new(metrics.Registry),
		done:     make(chan struct{}),
	}
	s.log = s.logQueue.Logger
	defer func() {
		if err != nil {
			err = errors.Join(err, s.audit.Close())
		}
		s.logQueue.Drain()
	}()
	s.life, s.end = context.WithCancel(context.Background())
	if s.cfg, err = c.parse(s.log); err != nil {
		return nil, err
	}
	network := host.From(ctx).Network
	s.cfg.SetNetwork(network)
	if err := s.openAudit(openDir); err != nil {
		return nil, err
	}
	if err := s.secureQuorum(); err != nil {
		return nil, err
	}
	spoolDir := vfs.SpoolDir("") // A replica uploads nothing.
	if !s.cfg.Bucket.Follow {
		if s.dir, err = storage.Open(s.cfg, openDir, s.metrics, s.log); err != nil {
			return nil, err
		}
		spoolDir = s.dir.Snapshots
	}
	if s.bucket, err = openBucket(shipping.CountCalls(c.Bucket, s.metrics), s.cfg, spoolDir); err != nil {
		return nil, errors.Join(err, s.closeDir())
	}
	if s.bucket != nil {
		s.bucket.AskAt = bucket.AskOver(network)
	}
	// Binding comes before recovery, so a server that cannot serve never forks.
	if err = s.listen(ctx); err != nil {
		return nil, errors.Join(err, s.closeDir())
	}
	if s.admin, err = admin.Listen(s.cfg, &s.metrics.Admin, s.log); err != nil {
		s.port.Close()
		return nil, errors.Join(err, s.closeDir())
	}
	if err = s.run(ctx, c); err == nil {
		s.audit.Started()
	}
	go s.shutDown()
	if err != nil {
		s.stop(err)
		return nil, s.Close()
	}
	return s, nil
}

// listen binds the client port. A member's may be on a name that is yet to be published.
func (s *Server) listen(ctx context.Context) error {
	tries := 1
	if s.cfg.Ensemble != nil {
		tries = s.cfg.Ensemble.BindTries
	}
	return member.UntilBound(ctx, tries, s.log, func() (err error) {
		s.port, err = port.Listen(s.cfg, s.metrics, s.log)
		return err
	})
}

// run opens the ports for monitoring, and then takes up the server's role.
func (s *Server) run(ctx context.Context, c Config) (err error) {
	s.parts.Lock()
	defer s.parts.Unlock()
	s.recovery = &recovery.Recovery{Config: s.cfg, File: c.File, Dir: s.dir, Bucket: s.bucket, Log: s.log, Describe: s.describe}
	answers := &status.Reporter{Config: s.cfg, Port: s.port, Dir: s.dir, Metrics: s.metrics, Started: time.Now(), Wait: &s.recovery.Wait}
	answers.BeginSnapshot = s.beginSnapshot
	if s.cfg.Bucket.Follow {
		s.replica = &replica.Replica{
			Config: s.cfg, Bucket: s.bucket, Port: s.port, Wait: answers.Wait, Audit: s.audit, Metrics: &s.metrics.Chain, Log: s.log,
		}
		answers.Replica = s.replica
		answers.Attach(status.Running{})
	} else if s.bucket != nil {
		answers.Prober = &shipping.Prober{Config: s.cfg, Bucket: s.bucket, Log: s.log}
	}
	// Monitoring starts before recovery, so that a server that waits can say for what.
	s.metrics.AddSource(answers.Report)
	if s.monitor, err = admin.StartMonitor(s.cfg, s.metrics, s.log); err != nil {
		return err
	}
	s.orders = &admin.Orders{Reporter: answers, Log: s.log, Life: s.life}
	s.port.Start(admin.Calls{Reporter: answers, Admin: s.admin, Orders: s.orders, Log: s.log}.Answer)
	s.startAdmin(answers, c.Settings)
	if s.replica != nil {
		return s.runReplica(ctx, c.At)
	}
	return s.runWriter(ctx, answers)
}

// runReplica returns once the server serves.
func (s *Server) runReplica(ctx context.Context, at string) error {
	if at == "" {
		s.replica.Follow()
		return s.AwaitServing(ctx)
	}
	target, err := bucket.ParseTarget(at, time.Now())
	if err != nil {
		return fmt.Errorf("Config.At: %w", err)
	}
	return s.replica.Freeze(ctx, target)
}

// runWriter loads the data, and wires up the write path.
func (s *Server) runWriter(ctx context.Context, answers *status.Reporter) error {
	loaded, err := s.recovery.Run(ctx)
	if err != nil {
		return err
	}
	if err := s.dir.RemoveInitialize(); err != nil {
		return err
	}
	state := chain.NewState(loaded.Tree, &s.metrics.Chain)
	state.Audit = s.audit
	if s.bucket != nil {
		s.shipping = &shipping.Shipping{Config: s.cfg, Bucket: s.bucket, Dir: s.dir, State: state, Log: s.log, Superseded: s.stepAside}
		s.shipping.Members, s.shipping.KeepLineage, s.shipping.Describe = s.recovery.Members, s.recovery.KeepLineage, s.describe
		s.shipping.Shipped, s.shipping.Prober = s.recovery.Shipped, answers.Prober
		s.probing.Start(answers.Prober.Run)
	}
	if err := s.openStore(loaded); err != nil {
		return err
	}
	if s.cfg.Ensemble == nil {
		answers.Attach(status.Running{Shipping: s.shipping})
		s.role, err = s.startStandalone(ctx, state)
		return err
	}
	m, err := member.Start(ctx, member.Parts{
		Config: s.cfg, Dir: s.dir, State: state, Store: s.store, Port: s.port, Shipping: s.shipping,
		Recovery: s.recovery, Metrics: &s.metrics.Quorum, Log: s.log, Stop: s.stop,
	})
	if err != nil {
		return err
	}
	s.role = m
	answers.Attach(status.Running{Shipping: s.shipping, Member: m})
	return nil
}

func (s *Server) openStore(loaded *tree.Loader) (err error) {
	var bucket storage.Shipper
	if s.shipping != nil {
		bucket = s.shipping
	}
	s.store, err = s.dir.OpenWriter(loaded, bucket)
	return err
}

// AwaitServing returns once the server serves: for a member of an ensemble, when
// it leads or is in step with a leader.
func (s *Server) AwaitServing(ctx context.Context) error {
	for {
		serving, changed := s.port.Watch()
		if serving != nil {
			return nil
		}
		select {
		case <-changed:
		case <-s.life.Done():
			return cmp.Or(s.failure(), ErrNotServing)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Addr returns the host:port for clients, or "" if the server takes none
// outside [Server.SecureAddr].
func (s *Server) Addr() string { return hostPort(s.port.Addr()) }

// SecureAddr returns the host:port of secureClientPort, or "" if that is not set.
func (s *Server) SecureAddr() string { return hostPort(s.port.SecureAddr()) }

func hostPort(addr netip.AddrPort) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

// ExpireSession ends a session as if it had timed out. When it returns, the
// session's ephemeral znodes are gone from this server.
func (s *Server) ExpireSession(id int64) error {
	serving := s.port.Chain()
	if serving == nil {
		return ErrNotServing
	}
	return serving.Expire(id, nil)
}
