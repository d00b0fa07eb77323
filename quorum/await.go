package quorum

import (
	"context"
	"log/slog"
	"sync"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// AwaitOthers returns nil once a quorum of the other voters serves under one
// leader, and so holds every write that this member has acknowledged. It is for a
// member that has not started. It says nothing, so the others take it for absent;
// and Apache's servers, which speak only when asked, do not count.
func AwaitOthers(ctx context.Context, cfg ensemble.Config, self ensemble.Member, logger *slog.Logger) error {
	served, announce := context.WithCancel(context.Background())
	defer announce()
	watcher := &quorumWatcher{voters: cfg.Members, announce: announce, serving: map[int64]wire.Vote{}}
	m, err := transport.ListenMesh(cfg, ownLine(self, cfg.Members), watcher, logger)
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

// quorumWatcher reads election messages, and announces a quorum that serves.
type quorumWatcher struct {
	voters   ensemble.Members
	announce func()

	mu      sync.Mutex
	serving map[int64]wire.Vote
}

func (w *quorumWatcher) Received(from int64, msg []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := wire.ParseNotification(msg)
	if err != nil || !n.Serving {
		delete(w.serving, from)
		return
	}
	w.serving[from] = n.Vote
	if w.voters.IsQuorum(func(id int64) bool {
		vote, serves := w.serving[id]
		return serves && vote.Leader == n.Leader && vote.Epoch == n.Epoch
	}) {
		w.announce()
	}
}

func (w *quorumWatcher) Reachable(id int64, _ bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.serving, id)
}
