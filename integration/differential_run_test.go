//go:build interop

package integration

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// The differential_* files send the same seeded random requests to Apache
// ZooKeeper and to Paddock, and compare all that comes back.
//
// Paddock follows 3.9. A comment that starts with "3.8:" marks where a run
// against that release avoids or evens out a difference, and names the entry of
// TestDifferencesFrom38 that tests it instead.

const (
	sessionCount = 5
	roundSize    = 1000 // Requests between fresh starts, since deep trees and strict ACLs pile up.
)

// differentialSettings turn on all that the requests use, and keep clocks from changing the tree.
func differentialSettings() rig.Settings {
	return rig.Settings{
		"extendedTypesEnabled":                     "true",
		"enforceQuota":                             "true",
		"DigestAuthenticationProvider.superDigest": digestID(superCredential),
		"forceSync":                                "no",
		"minSessionTimeout":                        "600000",
		"maxSessionTimeout":                        "1200000",
		"znode.container.checkIntervalMs":          "3600000",
	}
}

// comparedServer is one of the two servers.
type comparedServer struct {
	addr    string
	ordinal map[int64]int64 // By session id.
}

// sessionPair is the same session on both sides.
type sessionPair struct {
	conns [2]*client.Conn
	connModel
}

type differentialRun struct {
	t        *testing.T
	seed     uint64
	sides    [2]comparedServer
	sessions [sessionCount]*sessionPair // The first is always the superuser's.
	idle     [2]*client.Conn            // A session that only evens out zxids, on followers.
	gen      *generator
	seen     coverage
	sent     int
}

// runDifferential sends count random requests, and the few that set the scene,
// to two fresh servers with [differentialSettings]. It stops at the first difference,
// and leaves the last round's tree.
func runDifferential(t *testing.T, apache, paddock *rig.Server, seed uint64, count int) *differentialRun {
	r := &differentialRun{t: t, seed: seed, seen: coverage{}}
	r.sides = [2]comparedServer{{apache.Addr, map[int64]int64{}}, {paddock.Addr, map[int64]int64{}}}
	r.gen = &generator{Rand: rand.New(rand.NewPCG(seed, 0)), is38: apache.ApacheRelease == rig.Apache38}
	r.gen.toFollowers = apache.Metric("zk_server_state") == "follower"
	if r.gen.toFollowers {
		r.idle = r.dial([2]proto.ConnectRequest{})
	}
	for i := range r.sessions {
		r.sessions[i] = &sessionPair{}
		r.open(r.sessions[i])
	}
	var paths []string
	for done := 0; done < count; done += roundSize {
		r.clear(paths)
		r.exchange(r.sessions[0], r.gen.freshStart()...)
		for end := r.gen.count + roundSize; r.gen.count < end; {
			r.step(r.sessions[r.gen.IntN(sessionCount)])
		}
		paths = r.compareTrees()
	}
	t.Logf("seed %d: %d requests, %d of them random, got the same answers:\n%s", seed, r.sent, r.gen.count, r.seen)
	return r
}

func (r *differentialRun) step(s *sessionPair) {
	switch n := r.gen.IntN(1000); {
	case n < 4:
		r.closeSession(s)
		r.open(s)
	case n < 12:
		r.ping(s)
		r.resume(s)
	case n < 18:
		r.ping(s) // Or Apache may hang up with an event unsent.
		r.exchange(s, r.gen.fatal())
		r.expectHangUp(s.conns)
		r.resume(s)
	case n < 24:
		r.exchange(s, r.gen.auth(&s.connModel))
	case n < 60:
		r.exchange(s, r.gen.burst(&s.connModel)...)
	case n < 100:
		r.exchange(s, r.gen.checkAndRemoveWatches(&s.connModel)...)
	default:
		r.exchange(s, r.gen.next(&s.connModel))
	}
}

// ping compares the events that wait for s.
func (r *differentialRun) ping(s *sessionPair) {
	r.exchange(s, wholeRequest(proto.Request{Op: proto.OpPing}))
}

func (r *differentialRun) open(s *sessionPair) {
	hello := proto.ConnectRequest{TimeoutMs: r.gen.Int32N(1_800_000), HasReadOnly: r.gen.chance(50)}
	s.conns = r.dial([2]proto.ConnectRequest{hello, hello})
	r.greet(s)
}

// resume takes s to new connections, sometimes after attempts that must fail.
func (r *differentialRun) resume(s *sessionPair) {
	hellos := [2]proto.ConnectRequest{s.conns[0].Resume(), s.conns[1].Resume()}
	if ahead := hellos; r.gen.chance(10) {
		ahead[0].LastZxidSeen, ahead[1].LastZxidSeen = r.gen.lastZxid+1, r.gen.lastZxid+1
		r.expectRefusal(ahead, hangsUp)
	}
	if wrong := hellos; r.gen.chance(10) {
		wrong[0].Password, wrong[1].Password = nil, nil
		r.expectRefusal(wrong, saysExpired)
	}
	old := s.conns
	s.conns = r.dial(hellos)
	r.expectHangUp(old)
	if r.gen.toFollowers {
		r.evenOutResumption()
	}
	r.greet(s)
	r.exchange(s, r.gen.setWatches(&s.connModel))
}

// evenOutResumption takes a zxid from the Apache leader, since the Paddock leader has taken one for a resumption.
func (r *differentialRun) evenOutResumption() {
	mustDo(r.t, r.idle[0], proto.Request{Op: proto.OpSync, Path: "/"})
	mustDo(r.t, r.idle[1], proto.Request{Op: proto.OpMulti})
}

// greet gives new connections their identities.
func (r *differentialRun) greet(s *sessionPair) {
	s.connModel = newConnModel()
	if s == r.sessions[0] {
		r.exchange(s, s.logIn(superCredential))
	} else if r.gen.chance(70) {
		r.exchange(s, r.gen.auth(&s.connModel))
	}
}

func (r *differentialRun) closeSession(s *sessionPair) {
	for _, other := range r.sessions {
		r.ping(other)
	}
	// Ephemerals go in no set order.
	r.exchange(s, fuzzedRequest{Request: proto.Request{Op: proto.OpCloseSession}, eventsInAnyOrder: true})
	r.expectHangUp(s.conns)
	for _, other := range r.sessions {
		if other != s {
			r.exchange(other, fuzzedRequest{Request: proto.Request{Op: proto.OpPing}, eventsInAnyOrder: true})
		}
	}
	r.expectRefusal([2]proto.ConnectRequest{s.conns[0].Resume(), s.conns[1].Resume()}, saysExpired)
}

// dial shakes hands with both sides.
func (r *differentialRun) dial(hellos [2]proto.ConnectRequest) (conns [2]*client.Conn) {
	var welcomes [2]proto.ConnectResponse
	for i, side := range r.sides {
		conn, err := client.Dial(r.t.Context(), side.addr, hellos[i])
		if err != nil {
			r.fatalf("%s met %+v with error %v", sideNames[i], hellos[i], err)
		}
		r.t.Cleanup(func() { conn.Close() })
		w := conn.Handshake
		if hellos[i].Session == 0 {
			side.ordinal[w.Session] = int64(len(side.ordinal) + 1)
		}
		conns[i], welcomes[i] = conn, proto.ConnectResponse{TimeoutMs: w.TimeoutMs, Session: side.ordinal[w.Session], HasReadOnly: w.HasReadOnly}
	}
	r.compare(hellos[0], welcomes[0], welcomes[1])
	return conns
}

func (r *differentialRun) expectHangUp(conns [2]*client.Conn) {
	for i, conn := range conns {
		if reply, err := conn.Receive(); !client.IsHangUp(err) {
			r.fatalf("%s did not hang up: %+v, %v", sideNames[i], reply, err)
		}
	}
}

// exchange pipelines reqs to both sides and compares the outcomes.
func (r *differentialRun) exchange(s *sessionPair, reqs ...fuzzedRequest) {
	for i, conn := range s.conns {
		var frames []byte
		for _, req := range reqs {
			frames = append(frames, req.encode(conn)...)
		}
		if err := conn.SendRaw(frames); err != nil {
			r.fatalf("send to %s: %v", sideNames[i], err)
		}
	}
	var outcomes [2][]outcome
	for i, conn := range s.conns {
		for _, req := range reqs {
			reply, err := conn.Receive()
			if err != nil && !client.IsHangUp(err) {
				r.fatalf("%s met %v with: %v", sideNames[i], req, err)
			}
			o := outcome{Events: conn.Events(), Reply: reply, HungUp: err != nil}
			o.normalise(req, r.sides[i])
			if r.gen.is38 { // 3.8: event zxid.
				o.dropEventZxids()
			}
			// 3.8: create2 in a multi. For its sake Paddock logs a create, by which any Apache follower answers.
			if r.gen.is38 || r.gen.toFollowers {
				o.turnCreate2IntoCreate(req)
			}
			outcomes[i] = append(outcomes[i], o)
		}
	}
	if r.gen.is38 {
		correctCheckWatches(outcomes[0])
	}
	for i, req := range reqs {
		r.sent++
		r.compare(reqs[:i+1], outcomes[0][i], outcomes[1][i])
		r.seen.add(req, outcomes[0][i])
		r.gen.learn(req.Request, outcomes[0][i].Reply)
	}
}

// compareTrees returns the paths of the tree that both sides hold.
func (r *differentialRun) compareTrees() []string {
	var trees [2]map[string]client.Node
	for i, conn := range r.sessions[0].conns {
		var err error
		if trees[i], err = conn.Walk("/"); err != nil {
			r.fatalf("walk %s: %v", sideNames[i], err)
		}
		for path, node := range trees[i] {
			normaliseStat(&node.Stat, r.sides[i])
			sortDigests(node.ACL)
			node.Data = withoutPeerPorts(node.Data)
			trees[i][path] = node
		}
	}
	r.compare("the whole tree", trees[0], trees[1])
	return slices.Sorted(maps.Keys(trees[0]))
}

// clear deletes what can be deleted, children first.
func (r *differentialRun) clear(sortedPaths []string) {
	var deletes []fuzzedRequest
	for _, path := range slices.Backward(sortedPaths) {
		deletes = append(deletes, wholeRequest(proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}))
	}
	r.exchange(r.sessions[0], deletes...)
}

var sideNames = [2]string{"Apache", "Paddock"}

func (r *differentialRun) compare(asked, apache, paddock any) {
	if !reflect.DeepEqual(apache, paddock) {
		r.fatalf("answers differ for %+v\n(-Apache +Paddock):\n%s", asked, cmp.Diff(apache, paddock))
	}
}

func (r *differentialRun) fatalf(format string, args ...any) {
	r.t.Fatalf("seed %d, step %d: "+format, append([]any{r.seed, r.sent}, args...)...)
}
