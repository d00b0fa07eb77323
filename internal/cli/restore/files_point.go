package restore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// locate returns the point that target names, and the zxid at which the files end.
func (f *Files) locate(ctx context.Context, target bucket.Target) (point bucket.Point, tip bucket.Zxid, err error) {
	l := locator{target: target}
	if target.Time.IsZero() { // The search can begin at a snapshot, which may itself be the point.
		if l.point, err = f.newestSnapshot(cmp.Or(target.Zxid, math.MaxInt64)); err != nil {
			return point, 0, err
		}
	}
	if err := f.ReadLog(ctx, l.point.Zxid, &l); err != nil {
		return point, 0, err
	}
	point, tip = l.point, max(l.tip, l.point.Zxid)
	switch wanted := target.Zxid; {
	case wanted != 0 && wanted == point.Zxid:
	case point.Time.IsZero():
		return f.locateBeforeLog(ctx, target.Time)
	case l.isBroken:
		err = f.brokenAfter(point.Zxid, l.damage)
	case wanted > tip:
		err = fmt.Errorf("%w: the log in %s ends at %s, before %s; the nearest is zxid %[3]s", bucket.ErrNoPoint, f.LogDir, tip, wanted)
	case wanted != 0 && int64(wanted) != zxid.Make(zxid.Epoch(int64(l.next)), 0): // The start of an epoch is the point before it.
		err = fmt.Errorf("%w: %s has no transaction %s: it goes from %s to %s", bucket.ErrNoPoint, f.LogDir, wanted, point.Zxid, cmp.Or(l.next, tip))
	default:
		_, err = f.snapshotsUpTo(point.Zxid) // A log can begin before the oldest snapshot.
	}
	return point, tip, err
}

// locateBeforeLog takes only the very time that a plan shows for the oldest snapshot, since a copy of a file has another.
func (f *Files) locateBeforeLog(ctx context.Context, at time.Time) (point bucket.Point, tip bucket.Zxid, err error) {
	files, err := f.snapshotsUpTo(math.MaxInt64)
	if err != nil {
		return point, 0, err
	}
	point, tip, err = f.locate(ctx, bucket.Target{Zxid: bucket.Zxid(max(files[len(files)-1].Zxid, 1))}) // The empty tree is no point.
	if err == nil && point.Time.UnixMilli() != at.UnixMilli() {
		err = fmt.Errorf("%w: %s has no transaction from %s or before; the nearest is zxid %s (%s)",
			bucket.ErrNoPoint, f.LogDir, base.FormatTime(at), point.Zxid, base.FormatTime(point.Time))
	}
	return point, tip, err
}

func (f *Files) newestSnapshot(upTo bucket.Zxid) (bucket.Point, error) {
	files, err := f.snapshotsUpTo(upTo)
	if err != nil {
		return bucket.Point{}, err
	}
	info, err := os.Stat(filepath.Join(f.SnapshotDir, files[0].Name))
	if err != nil {
		return bucket.Point{}, err
	}
	return bucket.Point{Zxid: bucket.Zxid(files[0].Zxid), Time: info.ModTime()}, nil
}

// locator reads a log to its end, and notes the transactions on both sides of a target.
type locator struct {
	target    bucket.Target
	point     bucket.Point
	next, tip bucket.Zxid
	// isBroken says that a gap follows the point, so the target may lie inside that.
	isBroken bool
	damage   error
}

func (l *locator) Record(record wal.Record) bool {
	l.tip = bucket.Zxid(record.Zxid())
	switch {
	case l.next != 0:
	case l.target.Zxid != 0 && l.tip > l.target.Zxid, !l.target.Time.IsZero() && record.Time().After(l.target.Time):
		l.next = l.tip
	default:
		l.point, l.isBroken = bucket.Point{Zxid: l.tip, Time: record.Time()}, false
	}
	return true
}

func (l *locator) Gap(_, last bucket.Zxid, damage error) bool {
	l.tip = last
	if l.next == 0 && (last > l.point.Zxid || damage != nil) {
		l.isBroken, l.damage = true, damage
	}
	return true
}
