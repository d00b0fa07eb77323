package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/datafile"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// Directory writes a dataDir that Paddock or Apache can serve, alone or as an
// ensemble. It only reads the bucket.
type Directory struct {
	Path       string
	WithDigest bool
	// Disk is [vfs.OS] if it is nil.
	Disk vfs.Disk
}

func (d Directory) disk() vfs.Disk {
	if d.Disk == nil {
		return vfs.OS
	}
	return d.Disk
}

func (d Directory) plan(_ context.Context, _ *source, plan *table) error {
	plan.add("Result", "a dataDir in %s, tied to no bucket; the bucket is only read", d.Path)
	plan.add("Sessions", sessionsEnd)
	return d.checkFree()
}

func (d Directory) checkFree() error {
	if filepath.Base(d.Path) == datafile.VersionDir {
		return fmt.Errorf("%s is the folder inside a dataDir; name %s", d.Path, filepath.Dir(d.Path))
	}
	inner := filepath.Join(d.Path, datafile.VersionDir)
	entries, err := fs.ReadDir(d.disk()(inner), ".")
	switch {
	case len(entries) > 0:
		return fmt.Errorf("%s holds data; name another directory, or move that one aside", inner)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; name a directory that this user can write", err)
	}
	// If these cannot be listed, there is no directory yet, or the write will say why.
	snapshots, _ := snapshot.List(d.disk()(d.Path))
	logs, _ := wal.List(d.disk()(d.Path))
	if len(snapshots)+len(logs) > 0 {
		return fmt.Errorf("%s holds data: snapshots or logs; name another directory", d.Path)
	}
	return nil
}

func (d Directory) carryOut(ctx context.Context, s *source) error {
	if err := d.disk().MakeDirs(d.Path); err != nil {
		return fmt.Errorf("%w; name a directory that this user can write", err)
	}
	lock, err := d.disk()(d.Path).Lock(datafile.LockName)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is in use by a server or another restore; stop that, or name another directory", d.Path)
	} else if err != nil {
		return fmt.Errorf("%w; name a directory that this user can write", err)
	}
	defer lock.Close()
	t, err := s.loadFork(ctx, "")
	if err != nil {
		return err
	}
	// With its identity, a server would claim a timeline that it has left.
	dropIdentity := txn.Txn{Header: txn.Header{Zxid: t.Zxid()}, Change: txn.Change{Type: proto.OpDelete, Path: tree.IdentityPath}}
	t.Apply(&dropIdentity, &tree.Outcome{})

	aside := filepath.Join(d.Path, vfs.TempPrefix+datafile.VersionDir)
	if err = d.build(aside, t.Freeze()); err == nil {
		err = d.install(filepath.Base(aside))
	}
	if err != nil {
		return errors.Join(err, d.disk().RemoveDir(aside))
	}
	return s.say("Restored %s into %s. For an ensemble, copy its %s to every member. To ship from it, set bucket.url to an empty prefix.",
		s.Point.Zxid, d.Path, datafile.VersionDir)
}

func (d Directory) build(path string, v *tree.View) error {
	if err := errors.Join(d.disk().RemoveDir(path), d.disk().MakeDirs(path)); err != nil { // A killed restore may have left one.
		return err
	}
	dir := d.disk()(path)
	writeEpoch := func(w io.Writer) error {
		_, err := io.WriteString(w, strconv.FormatInt(zxid.Epoch(v.Zxid), 10))
		return err
	}
	writeTree := func(w io.Writer) error { return image.Write(w, snapshot.Plain, v, d.WithDigest) }
	return errors.Join(
		vfs.WriteAtomically(dir, snapshot.Name(v.Zxid, snapshot.Plain), writeTree),
		vfs.WriteAtomically(dir, "acceptedEpoch", writeEpoch),
		vfs.WriteAtomically(dir, "currentEpoch", writeEpoch),
	)
}

func (d Directory) install(aside string) error {
	if err := d.checkFree(); err != nil { // Apache takes no lock.
		return err
	}
	root := d.disk()(d.Path)
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == datafile.VersionDir && !e.IsDir() }) {
		return fmt.Errorf("%s is a link; restore into another directory, and move the files", root.Path(datafile.VersionDir))
	}
	if err := root.Remove(datafile.VersionDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return vfs.RenameDurably(root, aside, datafile.VersionDir)
}
