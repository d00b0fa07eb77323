package purge

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

const minSnapshots = 3

// Policy says what a disk keeps.
type Policy struct {
	// Snapshots is how many finished snapshots to keep. Under 3 counts as 3.
	Snapshots int
	// Hold keeps further logs. Nil keeps none.
	Hold *Hold
}

// Hold keeps the logs that a bucket does not have yet.
type Hold struct {
	// From is the first zxid that must stay readable.
	From int64
	// MaxBytes bounds the logs that are kept for this reason alone. Past it,
	// the oldest go: a full disk would stop the server.
	MaxBytes int64
}

// Plan names the files to delete from a disk, oldest first.
type Plan struct {
	Snapshots []string
	Logs      []string
	// Held is how many logs only the hold keeps.
	Held int
	// Unshipped is how many of Logs go in spite of the hold.
	Unshipped int
}

// listing is what a disk holds.
type listing struct {
	snapshots []snapshot.File
	finished  []int64 // The zxids of the snapshots that count.
	logs      []wal.File
	logSizes  []int64
}

// plan returns what p does not keep of l.
func (p Policy) plan(l listing) (plan Plan) {
	finished := slices.Compact(slices.Clone(l.finished))
	oldestKept := int64(math.MinInt64)
	if len(finished) > 0 {
		oldestKept = finished[max(len(finished)-max(p.Snapshots, minSnapshots), 0)]
	}
	for _, file := range l.snapshots {
		if file.Zxid < oldestKept {
			plan.Snapshots = append(plan.Snapshots, file.Name)
		}
	}

	unneeded := len(l.logs) - len(wal.From(l.logs, oldestKept))
	deleted := unneeded
	if p.Hold != nil {
		shipped, room := len(l.logs)-len(wal.From(l.logs, p.Hold.From)), p.Hold.MaxBytes
		for ; deleted > shipped && l.logSizes[deleted-1] <= room; deleted-- {
			room -= l.logSizes[deleted-1]
		}
		plan.Held, plan.Unshipped = unneeded-deleted, max(deleted-shipped, 0)
	}
	for _, file := range l.logs[:deleted] {
		plan.Logs = append(plan.Logs, file.Name)
	}
	return plan
}

// Dir is a directory of snapshots, logs or both. Its open files must be
// [io.ReaderAt]s, as those of an [os.Root] are. The invariant outlasts a power cut
// only if each removal is durable before the next.
type Dir interface {
	fs.FS
	Remove(name string) error
}

// Run deletes what p does not keep, and returns the plan that it followed.
func (p Policy) Run(snapshots, logs Dir) (Plan, error) {
	l, err := list(snapshots, logs)
	if err != nil {
		return Plan{}, err
	}
	plan := p.plan(l)
	// Snapshots go first, so that none is ever left without its logs.
	for _, name := range plan.Snapshots {
		if err := snapshots.Remove(name); err != nil {
			return plan, err
		}
	}
	for _, name := range plan.Logs {
		if err := logs.Remove(name); err != nil {
			return plan, err
		}
	}
	return plan, nil
}

func list(snapshots, logs fs.FS) (l listing, err error) {
	var logErr error
	l.snapshots, err = snapshot.List(snapshots)
	l.logs, logErr = wal.List(logs)
	if err := errors.Join(err, logErr); err != nil {
		return l, err
	}
	for _, file := range l.snapshots {
		finished, err := file.LooksFinished(snapshots)
		if err != nil {
			return l, err
		}
		if finished {
			l.finished = append(l.finished, file.Zxid)
		}
	}
	for _, file := range l.logs {
		info, err := fs.Stat(logs, file.Name)
		if err != nil {
			return l, err
		}
		l.logSizes = append(l.logSizes, info.Size())
	}
	return l, nil
}
