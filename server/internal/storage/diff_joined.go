package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// This file makes a DIFF whose beginning the logs lack.

// ReadBeginning passes on the transactions that a learner lacks, up to and including join, and returns the
// one that they follow. It fails if they are more than maxBytes, or are not the history that leads to join.
type ReadBeginning func(join wal.Record, maxBytes int64, add func(wal.Record) error) (base wal.Record, err error)

// FindJoinedDiff is [Writer.FindDiff] with a beginning from elsewhere. It spools all of that first, so whatever is wrong
// with it is found while a snapshot can still be sent. The spool lasts until it has been read, or ctx ends before that.
func (w *Writer) FindJoinedDiff(ctx context.Context, theirs, upTo, maxBytes int64, read ReadBeginning) (ensemble.Diff, error) {
	rest, restBytes, err := w.findRest(theirs, upTo, maxBytes)
	if err != nil {
		return ensemble.Diff{}, err
	}
	beginning, err := spoolEntries(w.dir.Snapshots) // That disk has room for a snapshot, and the log's must not fill.
	if err != nil {
		return ensemble.Diff{}, err
	}
	base, err := read(rest.BaseData, maxBytes-restBytes, beginning.add)
	if err == nil {
		err = beginning.out.Flush()
	}
	if err != nil {
		beginning.Close()
		return ensemble.Diff{}, err
	}
	keep := context.AfterFunc(ctx, beginning.Close)
	return ensemble.Diff{Base: base.Zxid(), BaseData: base, Read: func(upTo int64, visit func(ensemble.Entry) error) error {
		if !keep() {
			return errors.New("the beginning of a DIFF has been given up")
		}
		err := beginning.each(upTo, visit)
		if beginning.Close(); err != nil || upTo <= rest.Base {
			return err
		}
		return rest.Read(upTo, visit)
	}}, nil
}

// findRest returns the longest whole end of the logs that starts past theirs, at the floor or with a file, and has its base.
func (w *Writer) findRest(theirs, upTo, maxBytes int64) (rest ensemble.Diff, size int64, err error) {
	logs, err := wal.List(w.dir.Logs)
	if err != nil {
		return rest, 0, err
	}
	floor := w.dir.State().Floor
	joins := []int64{floor} // A member that has loaded the bucket has that transaction.
	for _, file := range logs {
		joins = append(joins, max(file.FirstZxid, floor))
	}
	err = fmt.Errorf("the logs have no transaction up to %s to compare with it", zxid.Hex(upTo))
	var s scanned
	for _, join := range slices.Compact(joins) {
		if join <= max(theirs, s.last) || join > upTo { // A search from before s.last would fail there again.
			continue
		}
		record := w.dir.RecordAt(join)
		if record == nil {
			continue
		}
		rest, s, err = w.findDiff(join, upTo, maxBytes)
		if rest.BaseData = record; err == nil || errors.Is(err, ensemble.ErrLongDiff) {
			break
		}
	}
	return rest, s.bytes, err
}

// each visits the entries up to a zxid, in place of Take. Their Data lasts only for the visit.
func (s *SpooledEntries) each(upTo int64, visit func(ensemble.Entry) error) error {
	for ; s.Len > 0; s.Len-- {
		record, err := s.in.Next()
		if err != nil {
			return fmt.Errorf("reading the spool of a DIFF: %w", err)
		} else if record.Zxid() > upTo {
			break
		}
		if err := visit(ensemble.Entry{Zxid: record.Zxid(), Data: record}); err != nil {
			return err
		}
	}
	return nil
}
