//go:build interop && limits

package integration

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const mebibyte = 1 << 20

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// capMemory tells s's collector of a cap, as a container's limit would. The check that
// it returns fails if the process was ever larger, where the kernel would have killed it.
func capMemory(t *testing.T, s *rig.Server, mebibytes int) (check func()) {
	s.Env = append(s.Env, fmt.Sprintf("GOMEMLIMIT=%dMiB", mebibytes*3/4))
	return func() {
		t.Helper()
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
		if err != nil {
			t.Fatal(err)
		}
		peak, _ := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1]))
		if t.Logf("the peak was %d MiB, of %d", peak>>10, mebibytes); peak>>10 > mebibytes {
			t.Error("the server passed its cap")
		}
	}
}

func createOpen(path string) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()}
}

// overwrite sets the data of path so many times, in pipelined batches.
func overwrite(t *testing.T, conn *client.Conn, path string, size, times int) {
	t.Helper()
	write := proto.Request{Op: proto.OpSetData, Path: path, Data: bytes.Repeat([]byte("x"), size), Version: proto.AnyVersion}
	for batch := range slices.Chunk(slices.Repeat([]proto.Request{write}, times), max(1, mebibyte/(size+len(path)))) {
		replies, err := conn.DoAll(batch)
		if err != nil || replies[len(replies)-1].Code != proto.OK {
			t.Fatalf("a write failed: %v", err)
		}
	}
}

func TestUnderAMemoryCapClientsThatNeverReadLeaveOthersServed(t *testing.T) {
	s := rig.NewPaddock(t, nil)
	check := capMemory(t, s, 256)
	served, long := s.Start().Dial(), "/"+strings.Repeat("p", 100_000)
	mustDo(t, served, createOpen("/large"))
	mustDo(t, served, createOpen(long))
	overwrite(t, served, "/large", 1_000_000, 1)
	for range 20 { // They ask for 20 GB.
		if err := s.Dial().Send(slices.Repeat([]proto.Request{{Op: proto.OpGetData, Path: "/large"}}, 1000)...); err != nil {
			t.Fatal(err)
		}
	}
	mustDo(t, s.Dial(), proto.Request{Op: proto.OpAddWatch, Path: "/", WatchKind: proto.AddRecursive})
	overwrite(t, served, long, 1, 4000) // Their events come to 400 MB.
	s.AwaitOutput("does not read its watch events")
	mustDo(t, s.Dial(), proto.Request{Op: proto.OpGetData, Path: "/large"})
	check()
}

func TestUnderAMemoryCapCallersThatNeverFinishAHandshakeLeaveOthersServed(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Paddock, 2, rig.Settings{
		"maxClientCnxns": "0", "nio.sessionlessCnxnTimeout": "3600000", "initLimit": "10000", "syncLimit": "10000",
	})
	leader, follower := e.Members[1], e.Members[0]
	check := capMemory(t, leader.Server, 256)
	e.Start(e.Members...)
	line := strings.Split(leader.Settings["server.2"], ":")
	const ping = 5
	for _, flood := range []struct {
		addr    string
		callers int
		begun   []byte
	}{
		{leader.Addr, 6000, append(jute.AppendInt32(nil, 1000), make([]byte, 999)...)},
		{line[0] + ":" + line[1], 2500, jute.AppendInt32(jute.AppendInt64(jute.AppendInt32(nil, ping), int64(0)), 60_000)},
		{line[0] + ":" + line[2], 1000, []byte{0xff}},
	} {
		for range flood.callers {
			socket, err := net.Dial("tcp", flood.addr)
			if err == nil {
				defer socket.Close()
				_, err = socket.Write(flood.begun)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	follower.Stop()
	follower.Start()
	mustDo(t, leader.Dial(), createOpen("/a"))
	for _, port := range []string{"client", "quorum", "election"} {
		leader.AwaitOutput("port=" + port + " limit=")
	}
	check()
}

func TestUnderAMemoryCapAStalledFollowerLeavesOthersServed(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{"syncLimit": "10000", "forceSync": "no"})
	checks := map[*rig.Member]func(){}
	for _, m := range e.Members {
		checks[m] = capMemory(t, m.Server, 512)
	}
	leader := e.Start(e.Members...)
	stalled, conn := e.Except(leader)[0], leader.Dial()
	mustDo(t, conn, createOpen("/a"))
	stalled.Pause()
	overwrite(t, conn, "/a", 100_000, 9000)
	leader.AwaitOutput("wait to be sent")
	stalled.Resume()
	stalled.Await("the follower to catch up", func() error {
		if modes := stalled.Syncs(); len(modes) < 2 {
			return fmt.Errorf("it has synced by %q", modes)
		}
		return nil
	})
	stalled.AwaitServing()
	if version := mustDo(t, stalled.Dial(), proto.Request{Op: proto.OpExists, Path: "/a"}).Stat.Version; version != 9000 {
		t.Errorf("the follower has %d of 9000 writes", version)
	}
	for _, check := range checks {
		check()
	}
}

func TestUnderAMemoryCapAnHoursWritesOutlastABucketOutage(t *testing.T) {
	const writes = 3600 * 100 // Of 1 KiB each.
	store := rig.StartMinIO(t)
	s := store.NewPaddock(t, nil)
	check := capMemory(t, s, 256)
	conn := s.Start().Dial()
	mustDo(t, conn, createOpen("/a"))
	store.Freeze()
	overwrite(t, conn, "/a", 1<<10, writes)
	store.Thaw()
	awaitShipped(t, s)
	check()
	s.Wipe()
	if version := mustDo(t, s.Start().Dial(), proto.Request{Op: proto.OpExists, Path: "/a"}).Stat.Version; version != writes {
		t.Errorf("the bucket has %d of %d writes", version, writes)
	}
}
