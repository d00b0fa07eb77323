package quorum

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/mesh"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// AwaitOthers returns nil once a quorum of the other voters serves under one
// leader, and so holds every write that this member has acknowledged. It is for a
// member that has not started. It says nothing, so the others take it for absent;
// and Apache's servers, which speak only when asked, do not count.
func AwaitOthers(ctx context.Context, cfg ensemble.Config, self ensemble.Member, logger *slog.Logger) error {
	transport.Expect(&cfg, slices.Concat(cfg.Members, cfg.Next.Members))
	served, announce := context.WithCancel(context.Background())
	defer announce()
	ear := &eavesdropper{voters: cfg.Members, announce: announce, serving: map[int64]wire.Vote{}}
	m, err := mesh.Listen(cfg, ownLine(self, cfg.Members), ear, logger)
	if err != nil {
		return err
	}
	m.Start()
	defer m.Close()
	select {
	case <-served.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// eavesdropper announces a quorum that serves.
type eavesdropper struct {
	voters   ensemble.Members
	announce func()

	mu      sync.Mutex
	serving map[int64]wire.Vote
}

func (e *eavesdropper) Received(from int64, msg []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := wire.ParseNotification(msg)
	if err != nil || !n.Serving {
		delete(e.serving, from)
		return
	}
	e.serving[from] = n.Vote
	if e.voters.IsQuorum(func(id int64) bool {
		vote, serves := e.serving[id]
		return serves && vote.Leader == n.Leader && vote.Epoch == n.Epoch
	}) {
		e.announce()
	}
}

func (e *eavesdropper) Reachable(id int64, _ bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.serving, id)
}
