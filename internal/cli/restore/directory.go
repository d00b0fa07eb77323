package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// Directory writes a dataDir that Paddock or Apache can serve, alone or as an
// ensemble. It only reads the bucket.
type Directory struct {
	Path       string
	WithDigest bool
	Disk       vfs.Disk
}

func (d Directory) versionDir() vfs.Dir { return d.Disk(filepath.Join(d.Path, datafile.VersionDir)) }

func (d Directory) plan(_ context.Context, _ *source, plan *table) error {
	plan.add("Result", "a dataDir in %s, tied to no bucket; the bucket is only read", d.Path)
	plan.add("Sessions", sessionsEnd)
	return d.checkFree()
}

func (d Directory) checkFree() error {
	if filepath.Base(d.Path) == datafile.VersionDir {
		return fmt.Errorf("%s is the folder inside a dataDir; name %s", d.Path, filepath.Dir(d.Path))
	}
	names, err := datafile.Data(d.versionDir())
	switch {
	case len(names) > 0:
		return fmt.Errorf("%s holds data, such as %s; name another directory, or move the files out of that one", d.versionDir().Path(""), names[0])
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return unwritable(err)
	}
	// If these cannot be listed, there is no directory yet, or the write will say why.
	snapshots, _ := snapshot.List(d.Disk(d.Path))
	logs, _ := wal.List(d.Disk(d.Path))
	if len(snapshots)+len(logs) > 0 {
		return fmt.Errorf("%s holds data: snapshots or logs; name another directory", d.Path)
	}
	return nil
}

func (d Directory) execute(ctx context.Context, s *source) error {
	if err := d.Disk.MakeDirs(d.Path); err != nil {
		return unwritable(err)
	}
	t, seen, err := s.loadFork(ctx, "")
	if err != nil {
		return err
	}
	if err := d.begin(t, seen); err != nil {
		return err
	}
	return s.printf("Restored %s into %s. %s", s.Point.Zxid, d.Path, directoryAdvice)
}

const directoryAdvice = "For an ensemble, copy its " + datafile.VersionDir + " to every member. To ship from it, set bucket.url to an empty prefix."

// begin writes t as the start of a new history, beyond the zxid seen.
func (d Directory) begin(t *tree.Tree, seen int64) error {
	if err := bucket.CutTree(t, seen); err != nil {
		return err
	}
	// Members compare zxids, not trees, so two runs that differ must not end at the same one.
	last := t.Zxid() + int64(t.Digest()%math.MaxInt32)
	// With its identity, a server would claim a timeline that it has left.
	dropIdentity := txn.Txn{Header: txn.Header{Zxid: last}, Change: txn.Change{Type: proto.OpDelete, Path: tree.IdentityPath}}
	t.Apply(&dropIdentity, &tree.Outcome{})
	return d.write(t.Freeze())
}

// write commits with the snapshot. A server that finds no epoch files takes the
// snapshot's epoch, but one that found them alone would vote with an empty tree.
func (d Directory) write(v *tree.View) error {
	dir := d.versionDir()
	if err := d.Disk.MakeDirs(dir.Path("")); err != nil {
		return unwritable(err)
	}
	lock, err := datafile.Lock(d.Disk, d.Path)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is in use by a server or another restore; stop that, or name another directory", d.Path)
	} else if err != nil {
		return unwritable(err)
	}
	defer lock.Close()
	if err := d.checkFree(); err != nil { // It may have been filled since the plan.
		return err
	}
	writeTree := func(w io.Writer) error { return tree.WriteSnapshot(w, snapshot.Plain, v, d.WithDigest) }
	if err := vfs.WriteAtomically(dir, snapshot.Name(v.Zxid, snapshot.Plain), writeTree); err != nil {
		return err
	}
	epoch := strconv.AppendInt(nil, zxid.Epoch(v.Zxid), 10)
	if err := vfs.WriteFile(dir, "acceptedEpoch", epoch); err != nil {
		return err
	}
	return vfs.WriteFile(dir, "currentEpoch", epoch)
}

func unwritable(err error) error {
	return fmt.Errorf("%w; name a directory that this user can write", err)
}
