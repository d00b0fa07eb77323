package console

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/storage"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file loads a past tree within the memory and the time that clients can spare.

// checkEvery is how many bytes are loaded between two looks at the clock and the heap.
const checkEvery = 64 << 10

// heapCeiling is half of the memory limit. Beyond that the collector runs more often, and so slows clients.
func heapCeiling() int64 {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		if machine, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil {
			limit = int64(machine)
		}
	}
	return limit / 2
}

// liveHeap is as of the last collection.
func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// boundedLoader takes a tree to need as much memory as its plain snapshot has bytes, which is a little too much.
type boundedLoader struct {
	tree.Loader
	*job
	point         bucket.Zxid
	ceiling, room int64
	unchecked     int
}

func load(j *job, b *bucket.Bucket, timeline bucket.Timeline, plan bucket.RestorePlan) (*tree.Tree, error) {
	runtime.GC() // The last past tree must not count.
	l := &boundedLoader{job: j, point: plan.Point.Zxid, ceiling: heapCeiling()}
	if l.room = max(l.ceiling-liveHeap(), 0); plan.SnapshotSize > l.room {
		return nil, l.tooLarge(fmt.Sprintf("it needs about %s of memory, and this server can spare only", humanize.IBytes(uint64(plan.SnapshotSize))))
	}
	if _, err := b.RestoreWith(j.ctx, timeline, l, bucket.RestoreOptions{To: l.point, OneCore: true, Progress: j.report}); err != nil {
		return nil, err
	}
	l.WaiveDigest() // As a restore does.
	if err := l.CheckWhole(); err != nil {
		return nil, fmt.Errorf("%w: %w", bucket.ErrNoPoint, err)
	}
	return l.Tree, nil
}

func (l *boundedLoader) tooLarge(cause string) error {
	return admin.Refuse(http.StatusInsufficientStorage, "too-large", fmt.Sprintf(
		"%s %s; open it on another machine with 'paddock shell --config FILE --at %s'",
		cause, humanize.IBytes(uint64(l.room)), l.point))
}

// check notes that n more bytes have been read, which have brought the tree to size.
func (l *boundedLoader) check(n int, size int64) error {
	if l.unchecked += n; l.unchecked < checkEvery {
		return nil
	}
	if l.unchecked = 0; size > l.room || liveHeap() > l.ceiling {
		l.stop(l.tooLarge("it outgrew the memory that this server can spare, which is"))
	}
	return l.pace()
}

func (l *boundedLoader) LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error {
	return l.Loader.LoadSnapshot(&checkedReader{Reader: r, check: l.check}, c, last)
}

func (l *boundedLoader) Apply(record wal.Record) error {
	return cmp.Or(l.Loader.Apply(record), l.check(len(record), storage.SnapshotBytes(l.Tree.Size())))
}

type checkedReader struct {
	io.Reader
	check func(n int, total int64) error
	total int64
}

func (r *checkedReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b[:min(len(b), checkEvery)])
	r.total += int64(n)
	return n, cmp.Or(r.check(n, r.total), err)
}
