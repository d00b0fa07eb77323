package txlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// ReadLog shows h the transactions from a zxid on, or all if that is 0. A server may
// be writing and purging the logs meanwhile. Damage that is not known to hide any
// transaction is a gap that ends where it begins.
func (d Directory) ReadLog(ctx context.Context, from bucket.Zxid, h bucket.LogHandler) error {
	// The snapshots come first, so that the logs reach as far. They only add to the gaps that show.
	snapshots, _ := d.Snapshots()
	files, err := d.Logs()
	if err != nil {
		return err
	}
	r := &logReader{handler: h, from: int64(from), snapshots: snapshots, isSetAside: d.isSetAside()}
	files = wal.From(files, r.from)
	for i := 0; i < len(files) && !r.ended; i++ {
		if err := r.read(ctx, filepath.Join(d.LogDir, files[i].Name), i == len(files)-1); err != nil {
			return err
		}
	}
	if r.ended {
		return nil
	}
	end := r.shown()
	if i := len(snapshots) - 1; i >= 0 && r.hasSnapshotIn(end, snapshots[i].Zxid) {
		end = snapshots[i].Zxid
	}
	if end > r.shown() || r.damage != nil {
		r.gapUntil(end)
	}
	return nil
}

// firstPoint returns the first transaction from a zxid on, or the zero value if there is none.
func (d Directory) firstPoint(ctx context.Context, from bucket.Zxid) (first bucket.Point, err error) {
	err = d.ReadLog(ctx, from, visitor(func(record wal.Record) bool {
		first = pointOf(record)
		return false
	}))
	return first, err
}

type logReader struct {
	handler    bucket.LogHandler
	from       int64
	snapshots  []snapshot.File
	isSetAside bool

	last  int64 // The zxid of the last record read.
	ended bool
	// What has been passed over since that record.
	damage    error
	wasPurged bool
}

func (r *logReader) read(ctx context.Context, path string, isNewest bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.wasPurged = true
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()

	for offset, stuckAt := int64(0), int64(-1); ; {
		end, stop := r.readFrom(ctx, file, offset)
		damage, isDamage := errors.AsType[*wal.DamageError](stop)
		switch {
		case !isDamage && !errors.Is(stop, io.EOF):
			return stop
		case !isDamage && !isNewest: // The next log shows whether any is missing.
			return nil
		}
		next, err := wal.FindRecord(file, end+1, r.last)
		switch {
		case errors.Is(err, io.EOF):
			// A server may be in the middle of the newest log's last record.
			if isDamage && !damage.Torn && (!isNewest || r.isSetAside) {
				r.damage = errors.Join(r.damage, fmt.Errorf("%s: %w", path, damage))
			}
			return nil
		case err != nil:
			return err
		case end != stuckAt: // A later record is whole, so by now this one should be.
			offset, stuckAt = end, end
		default:
			r.damage = errors.Join(r.damage, fmt.Errorf("%s: bytes %d to %d hold no good record", path, end, next))
			offset = next
		}
	}
}

// readFrom returns where the records stop, and why. That is nil if no more are wanted.
func (r *logReader) readFrom(ctx context.Context, file io.ReaderAt, offset int64) (end int64, stop error) {
	records := wal.NewReaderAt(file, offset)
	for !r.ended && ctx.Err() == nil {
		record, err := records.Next()
		if err != nil {
			return records.Offset(), err
		}
		next := record.Zxid()
		if next > r.from && (r.damage != nil || r.wasPurged || r.lacksAnyBefore(next)) {
			r.gapUntil(next - 1)
		}
		r.last, r.damage, r.wasPurged = next, nil, false
		if next >= r.from && !r.ended {
			r.ended = !r.handler.Record(record)
		}
	}
	return records.Offset(), ctx.Err()
}

// shown returns the zxid up to which the handler lacks nothing that it asked for.
func (r *logReader) shown() int64 { return max(r.last, r.from-1) }

func (r *logReader) gapUntil(last int64) {
	r.ended = !r.handler.Gap(bucket.Zxid(r.shown()), bucket.Zxid(last), r.damage)
}

func (r *logReader) lacksAnyBefore(next int64) bool {
	after := r.shown()
	return after != 0 && next > after+1 && (!zxid.Follows(after, next) || r.hasSnapshotIn(after, next-1))
}

// hasSnapshotIn reports whether a snapshot shows a transaction in (after, last], as one that
// came from a leader does. Across epochs, zxids cannot. The start of an epoch is no transaction.
func (r *logReader) hasSnapshotIn(after, last int64) bool {
	return slices.ContainsFunc(r.snapshots, func(s snapshot.File) bool { return after < s.Zxid && s.Zxid <= last && uint32(s.Zxid) != 0 })
}
