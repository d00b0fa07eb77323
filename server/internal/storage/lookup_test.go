package storage

import (
	"bytes"
	"errors"
	"log/slog"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// failingDir has one file that opens, but whose reads go wrong.
type failingDir struct {
	vfs.Dir
	name  string
	spoil func(read []byte) error
}

func (d failingDir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.Dir.OpenFile(name, flag)
	if name == d.name {
		f = failingFile{f, d.spoil}
	}
	return f, err
}

type failingFile struct {
	vfs.File
	spoil func(read []byte) error
}

func (f failingFile) Read(b []byte) (int, error) {
	n, err := f.File.Read(b)
	if failure := f.spoil(b[:n]); failure != nil {
		return 0, failure
	}
	return n, err
}

// Without digests, nothing shows that the end of an epoch is missing.
func TestLoadAtDoesNotTakeABadReadForTheEndOfALog(t *testing.T) {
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
	log := wal.NewWriter(wal.Options{})
	check(d.openLog(log))
	logCreate := func(id int64, path string) {
		x := txn.Txn{Header: txn.Header{Zxid: id}, Change: txn.Change{Type: proto.OpCreate, Path: path, ACL: acl.Open}}
		log.Append(x.Append(nil))
		_, err := log.Commit(t.Context())
		check(err, log.Roll())
	}
	first, last := zxid.Make(1, 1), zxid.Make(2, 1)
	logCreate(first, "/first")
	logCreate(last, "/last")

	whole, err := d.LoadAt(last)
	check(err)
	if whole.Get("/first") == nil || whole.Get("/last") == nil {
		t.Error("a good disk gives a tree that lacks a write")
	}
	good := d.Logs
	d.Logs = failingDir{good, wal.Name(first), func([]byte) error { return syscall.EIO }}
	if _, err := d.LoadAt(last); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v, want the read's error", err)
	}
	d.Logs = failingDir{good, wal.Name(first), func(read []byte) error {
		copy(read, bytes.ReplaceAll(read, []byte("/first"), []byte("/fir$t")))
		return nil
	}}
	if _, err := d.LoadAt(last); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v, want the damage reported", err)
	}
}

func TestRecordAtPassesOverARecordInsideAZnode(t *testing.T) {
	cfg := &config.Config{Storage: config.Storage{DataDir: "/data", LogDir: "/data", CreateDirs: true}}
	d, err := Open(cfg, faultfs.New().Dir, new(metrics.Registry), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	set := func(id int64, data []byte) wal.Record {
		x := txn.Txn{Header: txn.Header{Zxid: id}, Change: txn.Change{Type: proto.OpSetData, Path: "/a", Data: data}}
		return x.Append(nil)
	}
	stored, logged := set(2, []byte("another cluster's")), set(2, []byte("ours"))
	log := wal.AppendRecord(wal.AppendHeader(nil), set(1, wal.AppendRecord(nil, stored)))
	if err := vfs.WriteFile(d.Logs, wal.Name(1), wal.AppendRecord(log, logged)); err != nil {
		t.Fatal(err)
	}
	if d.HasRecord(stored) || !d.HasRecord(logged) {
		t.Errorf("the record at 2 is %q, want %q", d.RecordAt(2), logged)
	}
}
