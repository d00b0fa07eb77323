//go:build interop

package versions

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

const (
	sessions = 1000
	wanted   = 100

	hotPath, seldomPath, neverPath = "/app/config/hot", "/app/config/seldom", "/app/config/never"

	// The history ends as unkindly as a shipper that keeps up can leave it: with all the
	// small indexes that it allows, each of a little over 16 MiB, and nearly that much in none.
	smallIndexes = 31
	perSmall     = 150_000
	unindexed    = 100_000
)

// history makes transactions. Of each hundred, one sets the hot znode, 39 set any of a million
// others, 30 create a znode whose name is new, and 30 delete one of those.
type history struct {
	base, made       int64
	random           *rand.Rand
	began            time.Time
	created, deleted int64
	named            [sessions]int64 // The second, counted from 1, in which each last named its author.
	path, data       []byte
}

// isSeldom spreads the seldom written znode's versions evenly over the history.
func isSeldom(i int64) bool { return i%(*txns/wanted) == *txns/wanted*2/3 }

func pathOf(i int64) string {
	switch {
	case isSeldom(i):
		return seldomPath
	case i%100 == 99:
		return hotPath
	}
	return ""
}

func userOf(session int64) string { return fmt.Sprint("sasl:service-", session) }

func (h *history) next(record []byte) []byte {
	i, r := h.made, h.random
	h.made++
	x := txn.Txn{
		Header:    txn.Header{Session: 1 + r.Int64N(sessions), Cxid: int32(i / sessions), Zxid: h.base + h.made, TimeMs: h.began.UnixMilli() + i*1000 / *perSecond},
		Change:    txn.Change{Type: proto.OpSetData, Path: pathOf(i), Version: int32(i >> 20), ACL: acl.Open},
		HasDigest: true, Digest: r.Uint64(),
	}
	if second := 1 + i / *perSecond; h.named[x.Session-1] != second {
		h.named[x.Session-1] = second
		x.Author = (&txn.Author{Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(x.Session)}), Users: []string{userOf(x.Session)}}).Trailer()
	}
	numbered := func(prefix string, n int64) string {
		h.path = strconv.AppendInt(append(h.path[:0], prefix...), n, 10)
		return string(h.path)
	}
	switch share := i % 100; {
	case x.Path != "":
	case share < 30:
		x.Type, x.Path = proto.OpCreate2, numbered("/app/queue/task-", h.created)
		h.created++
	case share < 60 && h.deleted < h.created:
		x.Type, x.Path = proto.OpDelete, numbered("/app/queue/task-", h.deleted)
		h.deleted++
	default:
		x.Path = numbered("/app/state/item-", r.Int64N(1_000_000))
	}
	h.data = append(strconv.AppendInt(append(h.data[:0], `{"state":"running","owner":"worker","token":`...), r.Int64(), 10), '}')
	x.Data = h.data
	return x.Append(record[:0])
}

// writeLog returns the path of a new log with the next transactions.
func (h *history) writeLog(b *testing.B, dir string, count int64) string {
	file, err := os.Create(filepath.Join(dir, wal.Name(h.base+h.made+1)))
	must(b, err)
	out := bufio.NewWriterSize(file, 1<<20)
	var record []byte
	framed := wal.AppendHeader(nil)
	for range count {
		record = h.next(record)
		framed = wal.AppendRecord(framed, record)
		_, _ = out.Write(framed) // Flush has the error.
		framed = framed[:0]
	}
	must(b, out.Flush())
	must(b, file.Close())
	return file.Name()
}

// build has a shipper ship and index the whole history, with one segment for each of its seconds.
func build(b *testing.B, into *bucket.Bucket) {
	state, logs := tree.New(), b.TempDir()
	timeline, err := into.Fork(b.Context(), bucket.Timeline{Identity: bucket.NewIdentity(), Origin: bucket.FirstBoot}, state, bucket.ForkOptions{Server: bucket.Server{Instance: "bench"}})
	must(b, err)
	h := &history{base: int64(timeline.Base), random: rand.New(rand.NewPCG(1, 2)), began: time.Now().Truncate(time.Second)}
	var committed atomic.Int64
	committed.Store(h.base)
	shipper := into.NewShipper(bucket.ShipperConfig{
		Identity: timeline.Identity, Logs: os.DirFS(logs), Floor: h.base, Committed: committed.Load, Leads: true, Server: bucket.Server{Instance: "bench"},
		Terms:    bucket.StampOf(state.Get(tree.IdentityPath).Data).Terms,
		Snapshot: func() bucket.Snapshot { return bucket.SnapshotOf(state.Freeze(), false) },
		Interval: time.Second, Heartbeat: 100 * time.Millisecond, MinSnapshotInterval: 24 * time.Hour, IndexRate: rate.Inf,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	ctx, stop := context.WithCancel(b.Context())
	ended := make(chan error, 1)
	go func() { ended <- shipper.Run(ctx) }()
	await := func(reached func(bucket.Progress) int64) {
		for deadline := time.Now().Add(20 * time.Minute); reached(shipper.Progress()) < committed.Load(); time.Sleep(2 * time.Millisecond) {
			if shipper.Progress().Err != nil || time.Now().After(deadline) {
				b.Fatalf("the shipper has stuck at %+v", shipper.Progress())
			}
		}
	}
	var written []string
	ship := func(count, perSegment int64) {
		for ; count > 0; count -= perSegment {
			written = append(written, h.writeLog(b, logs, min(count, perSegment)))
			await(func(p bucket.Progress) int64 { return p.Shipped })
			for ; len(written) > 2; written = written[1:] {
				must(b, os.Remove(written[0]))
			}
			committed.Store(h.base + h.made)
			shipper.ShipTail()
		}
	}
	small := min(smallIndexes, (*txns-unindexed)/perSmall)
	ship(*txns-small*perSmall-unindexed, *perSecond)
	for range small { // The first of these waits for all before it.
		ship(perSmall, perSmall)
		await(func(p bucket.Progress) int64 { return p.Indexed })
	}
	ship(unindexed, *perSecond)
	await(func(p bucket.Progress) int64 { return p.Shipped })
	stop()
	must(b, <-ended)
}
