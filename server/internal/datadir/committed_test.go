package datadir

import (
	"errors"
	"log/slog"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// failingDir has one file that opens, but cannot be read.
type failingDir struct {
	vfs.Dir
	name string
}

func (d failingDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	if name == d.name {
		f = failingFile{f}
	}
	return f, err
}

type failingFile struct{ vfs.File }

func (failingFile) Read([]byte) (int, error) { return 0, syscall.EIO }

// Without digests, nothing shows that the end of an epoch is missing.
func TestLoadAtDoesNotTakeAFailedReadForTheEndOfALog(t *testing.T) {
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	cfg := &config.Config{Storage: config.Storage{DataDir: "/data", LogDir: "/data", CreateDirs: true}}
	d, err := Open(cfg, faultfs.New().Dir, new(metrics.Registry), slog.New(slog.DiscardHandler))
	check(err)
	check(d.Install(tree.New().Freeze()))
	log, err := d.OpenLog()
	check(err)
	logCreate := func(id int64, path string) {
		x := txn.Txn{Header: txn.Header{Zxid: id}, Change: txn.Change{Type: proto.OpCreate, Path: path, ACL: acl.Open}}
		check(log.Append(wal.AppendRecord(nil, x.Append(nil)), id, id), log.Roll())
	}
	first, last := zxid.Make(1, 1), zxid.Make(2, 1)
	logCreate(first, "/first")
	logCreate(last, "/last")

	whole, err := d.LoadAt(last)
	check(err)
	if whole.Get("/first") == nil || whole.Get("/last") == nil {
		t.Error("a good disk gives a tree that lacks a write")
	}
	d.Logs = failingDir{d.Logs, wal.Name(first)}
	if _, err := d.LoadAt(last); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v, want the read's error", err)
	}
}
