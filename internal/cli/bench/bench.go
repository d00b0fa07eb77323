// Package bench puts load on any server that speaks ZooKeeper's protocol, and
// measures its answers.
//
// It may share its cores with that server, so a request costs no allocation, and
// a batch of them costs one read call, one look at the clock and one write call.
package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Limits of a [Config].
const (
	MaxConnections = 100_000
	MaxInFlight    = 10_000
	MaxZnodes      = 10_000_000
	MaxValueSize   = 16 << 20
	MaxRate        = 10_000_000
)

// serverTimeout bounds each wait for a server that has stopped answering.
const serverTimeout = 30 * time.Second

// Config describes a load of getData and setData on random znodes.
type Config struct {
	Servers      []string `json:"servers"`
	Parent       string   `json:"parent"` // Of the znode that holds the load's own.
	Connections  int      `json:"connections"`
	InFlight     int      `json:"inFlight"` // On each connection.
	Znodes       int      `json:"znodes"`
	ValueSize    int      `json:"valueSize"`
	WritePercent int      `json:"writePercent"`
	Rate         int      `json:"rate"` // Requests a second, in all. 0 sends one for each reply.

	// Dial opens a session. If it is nil, they are in plain text with no login.
	Dial func(ctx context.Context, addr string) (*client.Conn, error) `json:"-"`
}

// Load runs from [Start] or [Run] to [Load.Stop].
type Load struct {
	cfg   Config
	root  string
	conns []*conn
	meter *meter

	running context.Context // Ends at the stop, or at the first failure.
	stop    context.CancelFunc
	workers *errgroup.Group
}

// Start creates the znodes, opens the connections and begins to send. ctx bounds
// only that.
func Start(ctx context.Context, cfg Config) (*Load, error) {
	if cfg.Dial == nil {
		cfg.Dial = dial
	}
	l := &Load{cfg: cfg}
	err := l.createZnodes(ctx)
	if err == nil {
		err = l.connect(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.cleanUp())
	}
	l.run()
	return l, nil
}

// parallelSessions lets a server open or close many sessions with one sync.
const parallelSessions = 64

func (l *Load) connect(ctx context.Context) error {
	l.conns = make([]*conn, l.cfg.Connections)
	frames := newTemplates(l.root, l.cfg)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSessions)
	for i := range l.conns {
		group.Go(func() error {
			session, err := l.cfg.Dial(ctx, l.cfg.Servers[i%len(l.cfg.Servers)])
			if client.IsHangUp(err) {
				return fmt.Errorf("%w; use fewer connections, or raise the server's maxClientCnxns, which is 60 by default", err)
			} else if err != nil {
				return err
			}
			l.conns[i] = newConn(session, frames.script(NewValues(l.cfg.ValueSize)), l.cfg.InFlight)
			// A follower may not have the znodes yet.
			_, err = session.Do(proto.Request{Op: proto.OpSync, Path: l.root})
			return err
		})
	}
	return group.Wait()
}

func dial(ctx context.Context, addr string) (*client.Conn, error) {
	return client.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: int32(time.Minute.Milliseconds())})
}

func (l *Load) run() {
	l.meter = newMeter()
	l.running, l.stop = context.WithCancel(context.Background())
	l.workers, l.running = errgroup.WithContext(l.running)
	start := time.Now()
	for i, c := range l.conns {
		_ = c.session.Socket().SetDeadline(time.Time{}) // It fails only on a closed socket, and so will the first send.
		c.start, c.tally, c.stopping = start, l.meter.tally(i), l.running.Done()
		if l.cfg.Rate > 0 {
			gap := time.Second / time.Duration(l.cfg.Rate)
			c.schedule = schedule{first: gap * time.Duration(i+1), every: gap * time.Duration(len(l.conns))}
		}
		l.workers.Go(c.run)
	}
	if l.cfg.Rate > 0 {
		l.workers.Go(func() error { return pace(l.running, l.conns, start) })
	}
}

// Root returns the path of the znode that holds the load's own.
func (l *Load) Root() string { return l.root }

// Take returns what was answered since the last call, or else since the start.
func (l *Load) Take() *Sample { return l.meter.take() }

// Failed is closed once a connection has broken. [Load.Stop] then says why.
func (l *Load) Failed() <-chan struct{} { return l.running.Done() }

// Stop waits for the requests in flight, ends the sessions and deletes the znodes.
func (l *Load) Stop() error {
	l.stop()
	for _, c := range l.conns {
		_ = c.session.Socket().SetDeadline(time.Now().Add(serverTimeout)) // It fails only on a closed socket.
	}
	return errors.Join(l.workers.Wait(), l.cleanUp())
}

func (l *Load) cleanUp() error {
	var closing sync.WaitGroup
	for _, c := range l.conns {
		if c != nil {
			closing.Go(c.session.EndSession)
		}
	}
	closing.Wait()
	if l.root == "" {
		return nil
	}
	if err := l.deleteZnodes(); err != nil {
		return fmt.Errorf("%s is left behind, so delete it with its children: %w", l.root, err)
	}
	return nil
}
