package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file reads past states and records, without changing the directory.

// LoadAt returns the tree as it was after one transaction. Unlike [Dir.Load] it
// changes nothing, so the log may be open.
func (d *Dir) LoadAt(last int64) (*tree.Tree, error) {
	r, err := d.newReplay(&tree.Loader{})
	if err != nil {
		return nil, err
	}
	floor := d.State().Floor
	r.snapshots = slices.DeleteFunc(r.snapshots, func(f snapshot.File) bool { return f.Zxid < floor || f.Zxid > last })
	if len(r.snapshots) == 0 {
		return nil, fmt.Errorf("no snapshot leads to %s", zxid.Hex(last))
	}
	if err := r.loadBase(); err != nil {
		return nil, err
	}
	err = r.eachLog(func(file wal.File, f vfs.File) error {
		return r.applyUpTo(last, d.Logs.Path(file.Name), wal.NewReader(f, 0))
	})
	if err != nil {
		return nil, err
	}
	if reached := r.loader.Tree.Zxid(); reached != last {
		return nil, fmt.Errorf("the logs lead to %s, and not to %s", zxid.Hex(reached), zxid.Hex(last))
	}
	return r.loader.Tree, r.loader.CheckWhole()
}

// HasRecord reports whether the logs hold these very bytes.
func (d *Dir) HasRecord(want wal.Record) bool { return bytes.Equal(d.RecordAt(want.Zxid()), want) }

// RecordAt returns the record that the logs have for a zxid, or nil.
func (d *Dir) RecordAt(z int64) wal.Record {
	record, _ := wal.Lookup(d.Logs, z) // One that cannot be read counts as absent.
	return record
}

// applyUpTo takes a torn tail for the end of a log. The next log shows whether a record is missing.
func (r *replay) applyUpTo(last int64, path string, log *wal.Reader) error {
	record, err := log.Next()
	for ; err == nil && record.Zxid() <= last; record, err = log.Next() {
		if err := r.apply(path, record, log.Offset()); err != nil {
			return err
		}
	}
	damage, isDamage := errors.AsType[*wal.DamageError](err)
	switch {
	case errors.Is(err, io.EOF), r.loader.Tree.Zxid() == last, isDamage && damage.Torn:
		return nil
	case isDamage:
		return r.damaged("%s: %v", path, damage)
	}
	return err
}
