package datadir

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// Truncate durably drops all that follows last. No [LogWriter] may be open.
func (d *Dir) Truncate(last int64) error {
	snapshots, err := snapshot.List(d.Snapshots)
	if err != nil {
		return err
	}
	if len(snapshots) == 0 || snapshots[0].Zxid > last {
		return fmt.Errorf("the leader's history leaves this one at %s, and %s has no snapshot so old: "+
			"move version-2 in dataDir and dataLogDir aside to take the leader's", zxid.Hex(last), d.Snapshots.Path(""))
	}
	if err := d.cutLogs(last); err != nil {
		return err
	}
	if err := d.removeSnapshotsAfter(last); err != nil {
		return err
	}
	return d.resetMark(last)
}

// Replace puts a leader's tree in place of the directory's history. No
// [LogWriter] may be open.
func (d *Dir) Replace(v *tree.View) error {
	if err := d.cutLogs(v.Zxid); err != nil {
		return err
	}
	return d.Install(v)
}

// cutLogs works from the end, so that a crash leaves a prefix of the history.
// It leaves the mark void, as the old one vouched for what is cut.
func (d *Dir) cutLogs(last int64) error {
	d.mark = mark{pair: d.mark.pair}
	if err := d.mark.save(d.Logs); err != nil {
		return err
	}
	logs, err := wal.List(d.Logs)
	if err != nil {
		return err
	}
	for _, file := range slices.Backward(logs) {
		if file.FirstZxid <= last {
			return d.cutLog(file.Name, last)
		}
		if err := errors.Join(d.Logs.Remove(file.Name), d.Logs.Sync()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dir) cutLog(name string, last int64) error {
	f, err := d.Logs.OpenFile(name, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	for offset := int64(0); ; {
		reader := wal.NewReader(io.NewSectionReader(f, offset, math.MaxInt64-offset), offset)
		record, err := reader.Next()
		for ; err == nil; record, err = reader.Next() {
			if record.Zxid() > last {
				return errors.Join(f.Truncate(offset), f.Sync())
			}
			offset = reader.Offset()
		}
		// A snapshot may cover damage here, with records that count after it.
		if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
			offset, err = wal.FindRecord(f, offset+1, 0)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (d *Dir) removeSnapshotsAfter(last int64) error {
	snapshots, err := snapshot.List(d.Snapshots)
	for _, file := range snapshots {
		if file.Zxid > last {
			err = errors.Join(err, d.Snapshots.Remove(file.Name), d.Snapshots.Sync())
		}
	}
	return err
}
