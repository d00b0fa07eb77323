package storage

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

const damagedPrefix = "damaged."

// finish leaves the directory as a clean stop would have. With rebase, it also
// makes the loaded tree the base of all that follows.
func (r *replay) finish(rebase bool) error {
	d := r.dir
	if err := r.loader.Finish(d.cfg.Storage.TrustFuzzy, d.log); err != nil {
		return err
	}
	if err := r.trimNewestLog(); err != nil {
		return err
	}
	if err := r.setDamagedAside(d.Snapshots, r.badSnapshots); err != nil {
		return err
	}
	if !rebase && len(r.badLogs) == 0 {
		return d.resetMark(r.loader.Tree.Zxid())
	}
	if err := d.Install(r.loader.Tree.Freeze()); err != nil {
		return err
	}
	d.log.Info("wrote a snapshot as the base of this directory's history", "zxid", zxid.Hex(r.loader.Tree.Zxid()))
	r.loader.Records, r.loader.Bytes = 0, 0
	return r.setDamagedAside(d.Logs, r.badLogs) // Their records are now in the snapshot.
}

// trimNewestLog cuts a torn tail. It also syncs what replay read, which a
// killed server may have left unsynced.
func (r *replay) trimNewestLog() error {
	if len(r.logs) == 0 {
		return nil
	}
	newest := r.logs[len(r.logs)-1]
	name := newest.Name
	if slices.Contains(r.badLogs, name) {
		return nil
	}
	if r.torn != nil {
		r.dir.log.Warn("cut an unfinished write off the log", "file", r.dir.Logs.Path(name), "reason", r.torn)
	}
	if r.goodEnd == 0 {
		return vfs.RemoveDurably(r.dir.Logs, name)
	}
	f, err := r.dir.Logs.OpenFile(name, os.O_RDWR)
	if err != nil {
		return err
	}
	if newest.FirstZxid == r.dir.mark.log {
		// After a failed sync, Linux keeps pages that no later sync stores, until they are written again.
		_, err = io.Copy(io.NewOffsetWriter(f, r.syncedEnd), io.NewSectionReader(f, r.syncedEnd, r.goodEnd-r.syncedEnd))
	}
	return errors.Join(err, f.Truncate(r.goodEnd), f.Sync(), f.Close())
}

func (r *replay) setDamagedAside(dir vfs.Dir, names []string) error {
	for _, name := range names {
		if err := vfs.RenameDurably(dir, name, damagedPrefix+name); err != nil {
			return err
		}
		r.dir.log.Warn("set a damaged file aside; the history is whole without it",
			"file", dir.Path(damagedPrefix+name), "damage", strings.Join(r.damage, "; "))
	}
	return nil
}
