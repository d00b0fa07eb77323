package storage

import (
	"log/slog"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/wal"
)

type freezingOwner struct {
	Owner
	freeze func() *tree.View
}

func (o freezingOwner) FreezeCommitted() *tree.View { return o.freeze() }

// The report of a term's last batch is what lets a rewrite begin.
func TestRewriteThatMeetsADueSnapshotDoesNotFailTheLog(t *testing.T) {
	root, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	cfg := &config.Config{Storage: config.Storage{DataDir: root, LogDir: root, CreateDirs: true, SnapCount: 2}}
	dir, err := Open(cfg, vfs.OS, new(metrics.Registry), quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if err := dir.Install(tree.New().Freeze()); err != nil {
		t.Fatal(err)
	}
	s, err := dir.OpenWriter(&tree.Loader{Tree: tree.New()}, nil)
	if err != nil {
		t.Fatal(err)
	}

	changing, reported, rewritten := make(chan struct{}), make(chan struct{}), make(chan error)
	err = s.snapshotIfDue(wal.Batch{Count: 2}, freezingOwner{freeze: func() *tree.View {
		go func() { rewritten <- s.Rewrite(func() error { close(changing); <-reported; return nil }) }()
		select {
		case <-changing:
			t.Error("a rewrite began between the freeze and the roll")
		case <-time.After(50 * time.Millisecond):
		}
		return tree.New().Freeze()
	}})
	if close(reported); err != nil {
		t.Error(err)
	}
	if err := <-rewritten; err != nil {
		t.Error(err)
	}
	if err := s.CloseLog(); err != nil {
		t.Error(err)
	}
}
