package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// This file reads the logs for a learner that is behind, while they are written and purged.

// SnapshotBytes returns about how large a tree's snapshot is, before compression.
func SnapshotBytes(size tree.Size) int64 { return size.Bytes + nodeBytes*int64(size.Nodes) }

// FindDiff returns the history after theirs, if the logs hold all of it up to upTo in at most maxBytes.
// It reads them through, so damage is found while a snapshot can still be sent. It is safe for concurrent use.
func (w *Writer) FindDiff(theirs, upTo, maxBytes int64) (ensemble.Diff, error) {
	diff, _, err := w.findDiff(theirs, upTo, maxBytes)
	return diff, err
}

// scanned is how far a search of the logs has come, and the bytes of the transactions on its way.
type scanned struct{ last, bytes int64 }

func (w *Writer) findDiff(theirs, upTo, maxBytes int64) (diff ensemble.Diff, s scanned, err error) {
	rewrites := w.rewrites.Load()
	err = w.dir.scanHistory(theirs, upTo, func(z int64, data []byte) {
		diff.Base, diff.BaseData = z, append(diff.BaseData[:0], data...)
	}, func(e ensemble.Entry) error {
		if s = (scanned{e.Zxid, s.bytes + int64(len(e.Data))}); s.bytes > maxBytes {
			return ensemble.ErrLongDiff
		}
		return nil
	})
	diff.Read = func(upTo int64, visit func(ensemble.Entry) error) error {
		if err := w.dir.scanHistory(diff.Base, upTo, func(int64, []byte) {}, visit); err != nil {
			return fmt.Errorf("reading the logs for a DIFF: %w", err)
		}
		if w.rewrites.Load() != rewrites {
			return errors.New("the logs were cut or replaced while a DIFF was read from them")
		}
		return nil
	}
	return diff, s, err
}

// scanHistory visits the transactions after a zxid, up to a later one that is logged, or fails. It first
// calls pass with some of those before them, and last with the one that they follow, whose data is nil at the floor.
// It goes by one listing, so a log that is purged meanwhile is an error.
func (d *Dir) scanHistory(after, upTo int64, pass func(z int64, data []byte), visit func(ensemble.Entry) error) error {
	floor := d.State().Floor
	logs, err := wal.List(d.Logs)
	if err != nil {
		return err
	}
	errTooOld := fmt.Errorf("the logs do not go back to %s", zxid.Hex(after))
	if after < floor {
		return errTooOld
	}
	last, hasBase := floor, d.ReachesFloor()
	if pass(floor, nil); upTo == floor { // The next record may not be committed.
		return nil
	}
	for _, file := range wal.From(logs, max(after, floor+1)) {
		isFirst := true
		err := wal.Scan(d.Logs, file.Name, 0, math.MinInt64, func(record wal.Record, _ int64) (more bool, err error) {
			switch z := record.Zxid(); {
			case z <= floor:
				return true, nil
			case z <= after:
				pass(z, record)
			case !hasBase:
				return false, errTooOld
			case !zxid.Follows(last, z):
				return false, fmt.Errorf("the transactions between %s and %s are missing", zxid.Hex(last), zxid.Hex(z))
			case isFirst && !d.joins.isKnown(floor, last, z):
				return false, fmt.Errorf("the logs cannot show that nothing is missing between %s and %s", zxid.Hex(last), zxid.Hex(z))
			default:
				err = visit(ensemble.Entry{Zxid: z, Data: record})
			}
			last, hasBase, isFirst = record.Zxid(), true, false
			return last < upTo, err
		})
		if _, isDamage := errors.AsType[*wal.DamageError](err); isDamage {
			return fmt.Errorf("%s: %w", d.Logs.Path(file.Name), err)
		} else if err != nil {
			return err
		} else if last >= upTo {
			break
		}
	}
	if last != upTo {
		return fmt.Errorf("the logs lead to %s, and not to %s", zxid.Hex(last), zxid.Hex(upTo))
	}
	return nil
}
