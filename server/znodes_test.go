package server_test

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestCachedRepliesAreNeverStale(t *testing.T) {
	t.Parallel()
	value := func(letter string) string { return strings.Repeat(letter, 5000) }
	multi := func(parts ...proto.Request) proto.Request { return proto.Request{Op: proto.OpMulti, Parts: parts} }
	setACL := func(path string, perms int32) proto.Request {
		return proto.Request{Op: proto.OpSetACL, Path: path, ACL: []acl.Entry{acl.Anyone(perms)}, Version: proto.AnyVersion}
	}
	fill := []proto.Request{create("/value", value("a")), create("/list", value("a"))}
	for i := range 40 {
		fill = append(fill, create(fmt.Sprint("/list/", i), ""))
	}
	changes := []proto.Request{
		multi(fill...),
		multi(deleteNode("/value"), create("/value", value("b"))), // The versions and sizes stay.
		setData("/value", value("c")),
		setData("/list", value("d")),
		multi(deleteNode("/list/0"), create("/list/new", "")),
		create("/value/child", ""),
		setACL("/list", acl.Read|acl.Admin),
		setACL("/list", acl.Admin),
		deleteNode("/value/child"),
		deleteNode("/value"),
	}
	reads := []proto.Request{
		getData("/value"), getData("/list"),
		{Op: proto.OpGetChildren, Path: "/list"}, {Op: proto.OpGetChildren2, Path: "/list"},
		{Op: proto.OpMultiRead, Parts: []proto.Request{getData("/value"), {Op: proto.OpGetChildren, Path: "/list"}}},
	}
	timeless := cmp.FilterPath(func(p cmp.Path) bool {
		return p.Last().String() == ".Ctime" || p.Last().String() == ".Mtime"
	}, cmp.Ignore())
	for _, size := range []string{"400", "1"} {
		cached := newMachine(t, settings{"maxGetChildrenResponseCacheSize": size}).start().dial()
		plain := newMachine(t, settings{"maxGetChildrenResponseCacheSize": "0"}).start().dial()
		for i, change := range changes {
			cached.do(change)
			plain.do(change)
			for _, read := range slices.Repeat(reads, 2) {
				want, err := plain.Do(read)
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(want, cached.expect(want.Code, read), timeless, cmpopts.SortSlices(strings.Compare)); diff != "" {
					t.Fatalf("cache of %s, after change %d (-uncached +cached):\n%s", size, i, diff)
				}
			}
		}
	}
}

func createContainer(path string) proto.Request {
	req := createAs(proto.Container, path)
	req.Op = proto.OpCreateContainer
	return req
}

func createWithTTL(path string, ttl time.Duration) proto.Request {
	req := createAs(proto.TTL, path)
	req.Op, req.TTLMs = proto.OpCreateTTL, ttl.Milliseconds()
	return req
}

func TestSweepRemovesOnlySpentContainersAndTTLNodes(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"znode.container.checkIntervalMs": "5", "extendedTypesEnabled": "true"}).start()
	s := m.dial()
	s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{
		createContainer("/never used"), createWithTTL("/young", time.Hour),
		createContainer("/container"), create("/container/child", ""),
		createWithTTL("/parent", time.Millisecond), create("/parent/child", ""),
	}})
	s.do(watchTree("/"))
	created := s.do(createWithTTL("/old", 100*time.Millisecond)).Stat.Mtime
	s.expectEvent(proto.NodeCreated, "/old")
	s.expectEvent(proto.NodeDeleted, "/old")
	if age := time.Now().UnixMilli() - created; age < 100 {
		t.Errorf("removed after only %d ms", age)
	}
	for _, path := range []string{"/container", "/parent"} {
		s.do(deleteNode(path + "/child"))
		s.expectEvent(proto.NodeDeleted, path+"/child")
		s.expectEvent(proto.NodeDeleted, path)
	}
	s.do(getData("/never used"))
	s.do(getData("/young"))
}

func TestSweepTakesUnusedContainersIfAskedAndKeepsItsPace(t *testing.T) {
	t.Parallel()
	s := newMachine(t, settings{
		"znode.container.checkIntervalMs": "5", "znode.container.maxNeverUsedIntervalMs": "1", "znode.container.maxPerMinute": "1",
	}).start().dial()
	s.do(watchTree("/"))
	s.do(createContainer("/first"))
	s.expectEvent(proto.NodeCreated, "/first")
	s.expectEvent(proto.NodeDeleted, "/first")
	s.do(createContainer("/second"))
	s.expectEvent(proto.NodeCreated, "/second")
	s.expectSilence()
}

func TestSweepSparesAContainerWhoseChildIsInFlight(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, settings{"znode.container.checkIntervalMs": "1", "maxBatchSize": "1"})
	s := m.dial()
	s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{createContainer("/container"), create("/container/old", "")}})
	release := tap.holdSync(s, deleteNode("/container/old"))
	s.send(create("/container/new", ""))
	m.awaitGauge("outstanding_requests", 2, 2)

	tap.passOne()
	s.next(proto.OK)
	s.expectSilence() // Sweeps now find the container empty.
	release()
	s.next(proto.OK)
	s.do(create("/container/newer", ""))
}

func TestSetWatchesFiresWhatWasMissedAndRearmsTheRest(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	away, writer := m.dial(), m.dial()
	var since int64
	for _, path := range []string{"/changed", "/deleted", "/parent", "/tree", "/same"} {
		since = away.do(create(path, "")).Zxid
	}
	away.do(watchData("/same"))
	away.Close()
	m.awaitGauge("watch_count", 0, 0)
	for _, change := range []proto.Request{
		setData("/changed", ""), deleteNode("/deleted"), create("/created", ""), create("/parent/child", ""), create("/tree/missed", ""),
	} {
		writer.do(change)
	}

	s := m.dialWith(away.Resume())
	s.do(proto.Request{Op: proto.OpSetWatches2, Watches: &proto.Watches{
		SinceZxid:  since,
		Data:       []string{"/changed", "/deleted", "/same"},
		Exist:      []string{"/created", "/absent"},
		Children:   []string{"/parent", "/deleted", "/same"},
		Persistent: []string{"/created"},
		Recursive:  []string{"/tree"},
	}})
	if diff := cmp.Diff([]client.Event{
		{Type: proto.NodeDataChanged, Path: "/changed", Zxid: -1},
		{Type: proto.NodeDeleted, Path: "/deleted", Zxid: -1},
		{Type: proto.NodeCreated, Path: "/created", Zxid: -1},
		{Type: proto.NodeChildrenChanged, Path: "/parent", Zxid: -1},
		{Type: proto.NodeDeleted, Path: "/deleted", Zxid: -1},
	}, s.Events()); diff != "" {
		t.Errorf("missed events (-want +got):\n%s", diff)
	}

	writer.do(setData("/changed", "")) // That watch is spent.
	for _, c := range []struct {
		change proto.Request
		event  proto.EventType
		path   string
	}{
		{setData("/same", ""), proto.NodeDataChanged, "/same"},
		{create("/same/child", ""), proto.NodeChildrenChanged, "/same"},
		{create("/absent", ""), proto.NodeCreated, "/absent"},
		{setData("/created", ""), proto.NodeDataChanged, "/created"},
		{deleteNode("/tree/missed"), proto.NodeDeleted, "/tree/missed"},
	} {
		writer.do(c.change)
		s.expectEvent(c.event, c.path)
	}
	m.awaitGauge("watch_count", 2, 2)
	s.do(proto.Request{Op: proto.OpCloseSession})
	s.expectHangUp()
	m.awaitGauge("watch_count", 0, 0)
}

func TestSuperUserPassesEveryACLUntilItsConnectionEnds(t *testing.T) {
	t.Parallel()
	hash := sha1.Sum([]byte("root:secret"))
	m := newMachine(t, settings{
		"DigestAuthenticationProvider.superDigest": "root:" + base64.StdEncoding.EncodeToString(hash[:]),
	}).start()
	s, shut := m.dial(), create("/shut", "")
	shut.ACL = []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: "someone:else"}}
	s.do(shut)
	try := func(s session, want proto.Code) {
		t.Helper()
		for _, req := range []proto.Request{getData("/shut"), setData("/shut", ""), create("/shut/child", "")} {
			s.expect(want, req)
		}
	}
	s.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("root:wrong")})
	try(s, proto.NoAuth)
	s.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("root:secret")})
	try(s, proto.OK)
	try(m.dialWith(s.Resume()), proto.NoAuth)
}
