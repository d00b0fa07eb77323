//go:build interop

package speed

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	hugeValueSize = 20
	hugeParents   = 1000
	hugePatience  = 30 * time.Minute
	// hugeDiskBytes is about what a znode takes in the log, one snapshot and the bucket.
	hugeDiskBytes = 280
)

// hugeTree has a tenth of its znodes under one parent, and deals the rest to the others.
type hugeTree struct {
	*cluster
	znodes int
}

func hugeParent(i int) string { return "/huge/" + strconv.Itoa(i) }

func (hugeTree) path(i int) string {
	if i%10 == 0 {
		return hugeParent(0) + "/n" + strconv.Itoa(i)
	}
	return hugeParent(1+i/10%(hugeParents-1)) + "/n" + strconv.Itoa(i)
}

func isHugeNamed() bool { return slices.Contains(strings.Split(*rowsFlag, ","), "huge") }

func measureHuge(b *testing.B) {
	if !isHugeNamed() {
		b.Skip("it runs only as ROWS=huge")
	}
	t := hugeTree{newCluster(b, rig.Paddock, 1), sized(100_000_000)}
	t.wantRoom()
	s, name := t.first(), humanize.Comma(int64(t.znodes))+" znodes of 20 bytes: "
	record := func(part string, u unit, figure float64) { line{againstAim, name + part, u}.record(subject, figure) }
	recordPeak := func(when string) {
		recordAgainstAim(name+"peak memory "+when, memory, 12<<30, float64(t.processStatus().VmHWM))
	}
	t.snapshotOnRequest()
	t.start()
	record("create", seconds, t.timed("huge-create", t.create))
	record("the bucket catches up", seconds, t.timed("huge-ship", t.awaitShipped))
	record("random reads", perSecond, t.read())
	record("snapshot", seconds, t.timed("huge-snapshot", t.snapshot))
	recordPeak("until then")
	s.Kill()
	recordAgainstAim(name+"restart after SIGKILL", seconds, 60, t.untilServed())
	recordPeak("of the restart")
	t.awaitShipped()
	if status := s.Stop(); status != 0 {
		b.Fatalf("the server exited with %d", status)
	}
	s.Wipe()
	record("restore after a wipe", seconds, t.untilServed())
	recordPeak("of the restore")
}

func (t hugeTree) wantRoom() {
	var disk unix.Statfs_t
	must(t.b, unix.Statfs(t.b.TempDir(), &disk))
	if free, need := disk.Bavail*uint64(disk.Bsize), uint64(t.znodes)*hugeDiskBytes; free < need {
		t.b.Fatalf("this needs %s of disk, and %s is free; lower SIZE, or set TMPDIR", humanize.IBytes(need), humanize.IBytes(free))
	}
}

func (t hugeTree) create() {
	const connections, inFlight, perMulti = 4, 4, 500
	f := &fixture{cluster: t.cluster, conn: t.first().Dial()}
	f.directory("/huge")
	f.send(hugeParents, func(i int) proto.Request { return create(hugeParent(i), nil) })
	var writers errgroup.Group
	for connection := range connections {
		conn, values, parts := t.first().Dial(), bench.NewValues(hugeValueSize*perMulti), []proto.Request(nil)
		conn.Timeout = hugePatience
		from, to := t.znodes*connection/connections, t.znodes*(connection+1)/connections
		writers.Go(func() error {
			return bench.Pipe(conn, (to-from+perMulti-1)/perMulti, inFlight, func(multi int) proto.Request {
				first, data := from+multi*perMulti, values.Next()
				parts = parts[:0]
				for i := range min(perMulti, to-first) {
					parts = append(parts, create(t.path(first+i), data[i*hugeValueSize:][:hugeValueSize]))
				}
				return proto.Request{Op: proto.OpMulti, Parts: parts}
			})
		})
	}
	must(t.b, writers.Wait())
	t.wantWhole() // A multi that failed has the code OK.
}

func (t hugeTree) wantWhole() {
	found := do(t.b, t.first().Dial(), proto.Request{Op: proto.OpGetAllChildrenNumber, Path: "/huge"}).Count
	if int(found) != t.znodes+hugeParents {
		t.b.Fatalf("%d of %d znodes exist", found, t.znodes+hugeParents)
	}
}

// read returns the rate of reads from all over the tree.
func (t hugeTree) read() float64 {
	conn, reads := t.first().Dial(), min(t.znodes, 1_000_000)
	return float64(reads) / t.timed("huge-read", func() {
		must(t.b, bench.Pipe(conn, reads, atATime, func(int) proto.Request {
			return proto.Request{Op: proto.OpGetData, Path: t.path(rand.IntN(t.znodes))}
		}))
	})
}

// untilServed starts the server, and returns the seconds until it answers a read. Then it checks the rest.
func (t hugeTree) untilServed() float64 {
	s, began := t.first(), time.Now()
	ctx, cancel := context.WithTimeout(t.b.Context(), hugePatience)
	defer cancel()
	for s.Launch(); ; time.Sleep(50 * time.Millisecond) {
		err := attempt(ctx, s.Addr, longSession, proto.Request{Op: proto.OpGetData, Path: t.path(t.znodes - 1)})
		if err == nil {
			break
		}
		if s.Exited() || ctx.Err() != nil {
			t.b.Fatalf("the server does not serve after %s: %v", time.Since(began), err)
		}
	}
	took := time.Since(began)
	t.wantWhole()
	t.read()
	return took.Seconds()
}
