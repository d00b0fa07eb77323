package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

func TestRestoreWindsAStandaloneServerBack(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"", "gz", "snappy"} {
		m := newTestBucket(t).machine(withAdmin(settings{"snapshot.compression.method": compression})).withoutBucket().start()
		want := m.fill("kept", 3)
		reply := m.ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusOK)
		if got := reply.header.Get("last_zxid") + " " + reply.header.Get("snapshot_size"); got != "0x4 "+strconv.Itoa(len(reply.body)) {
			t.Errorf("the headers say %s of %d bytes", got, len(reply.body))
		}
		m.ask("last_snapshot", nil).shows("4", "zxid")
		old := m.dial()
		seen := old.do(create("/lost", "")).Zxid

		m.upload(reply.body).want(http.StatusOK).shows(4, "last_zxid")
		m.serves(want)
		hello := old.Resume()
		hello.LastZxidSeen = seen
		m.expectExpired(hello)

		want = m.fill("later", 1)
		m.stop()
		m.start().serves(want)
	}
}

func TestRestoreWithABucketIsAFork(t *testing.T) {
	t.Parallel()
	source := newTestBucket(t).machine(withAdmin(nil)).start()
	want := source.fill("theirs", 3)
	source.dial().do(createAs(proto.Ephemeral, "/lock"))
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	m.fill("lost", 2)
	before := b.status().Timeline

	m.upload(source.download()).want(http.StatusOK)
	if got := m.dial().tree(); len(got) != len(want) || got["/theirs-2"].Stat != want["/theirs-2"].Stat {
		t.Fatalf("got %v, want %v", got, want)
	}
	if after := b.status().Timeline; after.Cluster != before.Cluster || after.Timeline != before.Timeline+2 {
		t.Errorf("timeline %+v has become %+v", before, after)
	}
	want = m.fill("later", 1)
	m.stop()
	b.restores(want)
}

func TestRestoredTreeHasTheBucketsEarlierVersionsOnlyIfItCameFromThere(t *testing.T) {
	t.Parallel()
	other := newTestBucket(t).machine(withAdmin(nil)).start()
	other.fill("theirs", 9)
	for _, isOwn := range []bool{true, false} {
		b := newTestBucket(t)
		m := b.machine(withAdmin(nil)).start()
		m.dial().do(create("/a", ""))
		source := other
		if isOwn {
			source = m
		}
		m.upload(source.download()).want(http.StatusOK)
		page, err := b.open().ReadVersions(t.Context(), bucket.VersionQuery{Path: "/a"})
		if err != nil || (len(page.Versions) == 1) != isOwn || page.End != bucket.EndWindow {
			t.Errorf("its own tree: %v; got %+v, %v", isOwn, page, err)
		}
	}
}

func TestClientsWaitWhileARestoreRuns(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withAdmin(nil)).start()
	want, snapshot := m.fill("kept", 1), m.download()
	m.fill("lost", 1)
	reached, release := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(reached) })
	m.link.inject(onBucketCall("put", "2/snapshots", func(c bucketCall) error {
		announce()
		<-release
		return c.do()
	}))
	restored := make(chan adminReply)
	go func() { restored <- m.upload(snapshot) }()
	<-reached
	m.expectClientWaitsFor(want, func() { close(release) })
	(<-restored).want(http.StatusOK)
}

func TestClientsWaitWhileAMemberRestores(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 2, 0, withAdmin(nil)).shipTo(newTestBucket(t)).start()
	m := ps[0]
	want, snapshot := m.fill("kept", 1), m.download()
	m.fill("lost", 1)
	m.link.inject(onBucketCall("put", "2/snapshots", func(c bucketCall) error {
		m.link.inject(nil)
		ps[1].stop() // Without it, nothing can be served.
		return c.do()
	}))
	restored := make(chan adminReply)
	go func() { restored <- m.upload(snapshot) }()
	m.awaitLog("set its data aside")

	m.expectClientWaitsFor(want, func() { ps[1].start() })
	(<-restored).want(http.StatusOK)
}

// expectClientWaitsFor wants a new client to get no answer before proceed, and then a tree.
func (m *machine) expectClientWaitsFor(want map[string]client.Node, proceed func()) {
	t := m.t
	t.Helper()
	waiter, err := make(chan *client.Conn), error(nil)
	go func() {
		var conn *client.Conn
		conn, err = client.Dial(t.Context(), m.Addr(), proto.ConnectRequest{TimeoutMs: 60_000})
		waiter <- conn
	}()
	select {
	case <-waiter:
		proceed()
		t.Fatalf("a client was answered during the restore: %v", err)
	case <-time.After(1200 * time.Millisecond): // Longer than a client waits for an election.
	}
	proceed()
	conn := <-waiter
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if diff := cmp.Diff(want, session{conn, t}.tree()); diff != "" {
		t.Errorf("tree (-want +got):\n%s", diff)
	}
}

func TestFailedRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(nil)).start()
	snapshot := m.download()
	want, s := m.fill("kept", 2), m.dial()

	damaged := []byte(strings.Replace(string(snapshot), "quota", "quote", 1))
	for _, body := range [][]byte{{}, []byte("hello"), damaged, append(snapshot[:len(snapshot):len(snapshot)], '\n')} {
		wantMatch(t, m.upload(body).want(http.StatusBadRequest).at("error"), "nothing was changed")
	}
	m.link.inject(bucketDown)
	m.upload(snapshot).want(http.StatusConflict)
	s.do(getData("/kept-0")) // So far, not even a connection was closed.

	m.link.inject(onBucketCall("create", "owners/", bucketDown))
	wantMatch(t, m.upload(snapshot).want(http.StatusInternalServerError).at("error"), errBucketDown.Error())
	m.link.inject(nil)
	m.dialWith(s.Resume()).do(getData("/kept-0"))
	m.serves(want)
	want = m.fill("later", 1)
	m.stop()
	b.restores(want)
}

func TestServerThatStopsDuringARestoreFinishesItAtItsNextStart(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withAdmin(nil)).start()
	want, snapshot := m.fill("kept", 1), m.download()
	m.fill("lost", 1)
	m.link.inject(onBucketCall("put", "timelines/2", func(c bucketCall) error {
		m.link.inject(bucketDown)
		return c.do()
	}))
	restored := make(chan adminReply)
	go func() { restored <- m.upload(snapshot) }()
	m.link.awaitCall("put timelines/2")
	m.stop()
	if reply := <-restored; reply.status == http.StatusOK {
		t.Error("the restore claims to be complete")
	}
	m.link.inject(nil)
	m.start().serves(want)
}

func TestRestoreOnOneMemberReachesAll(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 1, withAdmin(nil)).shipTo(newTestBucket(t)).start()
	leader, _ := ps.roles()
	followers := ps[:3].without(leader)
	want := followers[0].fill("kept", 3)
	snapshot := followers[0].download()
	leader.fill("lost", 3)
	followers[1].stop()

	followers[0].upload(snapshot).want(http.StatusOK)
	followers[0].serves(want)
	followers[1].start()
	for _, p := range ps {
		testkit.Await(t, "the restored tree", func() error {
			if state := p.ask("zabstate", nil); state.at("zabstate") != "broadcast" || len(state.at("zab_epoch")) < len("65536") {
				return fmt.Errorf("its state is %s", state.body)
			}
			return nil
		})
	}
	ps.roles()
	if diff := cmp.Diff(want, ps.agree()); diff != "" {
		t.Errorf("tree (-want +got):\n%s", diff)
	}
}

func TestEnsembleWithoutABucketIsRestoredWhileStopped(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 0, withAdmin(nil)).start()
	want := ps[0].fill("kept", 2)
	taken := ps[0].ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusOK)
	unchanged := ps[0].fill("lost", 1)
	wantMatch(t, ps[0].upload(taken.body).want(http.StatusConflict).at("error"), "paddock recover")
	ps[0].serves(unchanged)

	ps.stop()
	for _, p := range ps {
		p.config.DataDir = t.TempDir()
	}
	file := filepath.Join(ps[0].config.DataDir, "version-2", "snapshot."+strings.TrimPrefix(taken.header.Get("last_zxid"), "0x"))
	err := errors.Join(os.Mkdir(filepath.Dir(file), 0o750), os.WriteFile(file, taken.body, 0o600),
		server.Recover(t.Context(), ps[0].config, func(server.RecoveryPlan) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, ps.start().agree()); diff != "" {
		t.Errorf("tree (-want +got):\n%s", diff)
	}
}

func TestReadOnlyMemberTakesNoRestore(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 2, 0, withAdmin(settings{"readonlymode.enabled": "true"})).shipTo(newTestBucket(t)).start()
	snapshot := ps[0].download()
	ps[1].stop()
	testkit.Await(t, "read-only mode", func() error {
		if reply := ps[0].ask("isro", nil); reply.at("read_only") != "true" {
			return fmt.Errorf("it says %s", reply.body)
		}
		return nil
	})
	wantMatch(t, ps[0].upload(snapshot).want(http.StatusConflict).at("error"), "read-only")
}

func TestSnapshotsUnderLoadAreExact(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withAdmin(settings{"snapCount": "20", "forceSync": "no"})).start()
	s := m.dial()
	created := s.do(create("/a", "")).Zxid
	var writer sync.WaitGroup
	writer.Go(func() {
		for err := error(nil); err == nil; { // Until the restore closes the connection.
			_, err = s.Do(setData("/a", "x"))
		}
	})
	var taken adminReply
	for range 5 {
		taken = m.ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusOK)
	}
	m.upload(taken.body).want(http.StatusOK)
	writer.Wait()

	last, err := strconv.ParseInt(taken.header.Get("last_zxid"), 0, 64)
	want := m.dial().tree()
	if stat := want["/a"].Stat; err != nil || stat.Mzxid != last || int64(stat.Version) != last-created {
		t.Errorf("the snapshot of %#x (%v) has %+v", last, err, stat)
	}
	m.stop()
	b.restores(want)
}

func TestRestorePastTheLimitIsRefusedThoughItIsCompressed(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"", "gz", "snappy"} {
		m := newMachine(t, withAdmin(settings{"snapshot.compression.method": compression, "admin.restore.maxSize": "20kB"})).start()
		s := m.dial()
		s.do(create("/large", strings.Repeat("x", 20_000)))
		large := m.download()
		s.do(setData("/large", "small"))
		if reply := m.upload(large).want(http.StatusRequestEntityTooLarge); !strings.Contains(reply.at("error"), "raise admin.restore.maxSize") {
			t.Errorf("the error is %q", reply.at("error"))
		}
		s.expectData("/large", "small")
	}
}
