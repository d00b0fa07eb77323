package storage

import (
	"errors"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

func TestASnapshotRestsOnlyWhileTheLogIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &logActivity{origin: time.Now()}
		w := pacedWriter{Writer: io.Discard, log: log}
		for _, want := range []time.Duration{0, inUseFor} {
			began := time.Now()
			for range 100 {
				_, _ = w.Write(make([]byte, stride))
			}
			if took := time.Since(began); took != want {
				t.Errorf("it rested for %v, want %v", took, want)
			}
			log.note()
		}
	})
}

func TestTheLogIsInUseDuringItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, log := faultfs.New(), wal.NewWriter(wal.Options{})
		cfg := &config.Config{Storage: config.Storage{DataDir: "/data", LogDir: "/data", CreateDirs: true}}
		d, err := Open(cfg, disk.Dir, new(metrics.Registry), slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(d.Install(tree.New().Freeze()), d.openLog(log)); err != nil {
			t.Fatal(err)
		}
		inUse := false
		disk.Before(func(step faultfs.Step) error {
			if step == (faultfs.Step{Op: faultfs.Sync, Path: d.Logs.Path(wal.Name(1))}) {
				inUse = d.activity.isRecent()
			}
			return nil
		})
		x := txn.Txn{Header: txn.Header{Zxid: 1}, Change: txn.Change{Type: proto.OpDelete, Path: "/a"}}
		log.Append(x.Append(nil))
		if _, err := log.Commit(t.Context()); err != nil || !inUse {
			t.Errorf("in use: %v, error: %v", inUse, err)
		}
	})
}
