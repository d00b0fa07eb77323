//go:build interop

package integration

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// roles is a running ensemble of a leader, two followers and an observer.
type roles struct {
	*rig.Ensemble
	leader, observer *rig.Member
	followers        []*rig.Member
}

func TestEnsembleRoles(t *testing.T) {
	t.Parallel()
	for name, kinds := range pairings {
		t.Run(name, func(t *testing.T) {
			r := roles{Ensemble: newEnsemble(t, kinds.leader, 3)}
			r.observer = r.AddObserver(kinds.learner)
			for _, m := range r.Members { // So the config znode has every part of a server line to show.
				m.Settings["server.4"] = strings.Replace(m.Settings["server.4"], "127.0.0.1", "localhost", 1) + ";" + r.observer.Addr
			}
			r.leader = r.Start(r.Members...)
			r.followers = r.Except(r.leader, r.observer)
			for _, m := range r.followers {
				if leader := r.Swap(m, kinds.learner); leader != r.leader {
					t.Fatalf("%s took over from %s", leader, r.leader)
				}
			}
			t.Run("monitoring", r.checkMonitoring)
			t.Run("proposal sizes", r.checkProposalSizes)
			t.Run("config znode", r.checkConfigZnode)
			t.Run("forwarded writes", r.checkForwardedWrites)
			t.Run("sync", r.checkSync)
			t.Run("a session moves", r.checkSessionMoves)
			t.Run("expiry", r.checkExpiry)
			t.Run("container sweep", r.checkContainerSweep)
			t.Run("an observer has no vote", r.checkObserverHasNoVote)
		})
	}
}

func (r roles) checkMonitoring(t *testing.T) {
	for m, want := range map[*rig.Member]string{r.leader: "leader", r.followers[0]: "follower", r.observer: "observer"} {
		status, err := m.Status()
		if state := m.Metric("zk_server_state"); err != nil || status.Mode != want || state != want {
			t.Errorf("%s: srvr says %+v, %v and mntr %q; want %s", m, status, err, state, want)
		}
	}
	testkit.Await(t, "the leader to count its learners", func() error {
		for name, want := range map[string]string{
			"zk_learners": "3", "zk_synced_followers": "2", "zk_synced_observers": "1", "zk_synced_non_voting_followers": "0",
			"zk_pending_syncs": "0", "zk_quorum_size": "3", "zk_peer_state": "leading - broadcast",
		} {
			if got := r.leader.Metric(name); got != want {
				return fmt.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		return nil
	})
	for m, want := range map[*rig.Member]string{r.followers[0]: "following - broadcast", r.observer: "observing - broadcast"} {
		if got := m.Metric("zk_peer_state"); got != want {
			t.Errorf("%s: zk_peer_state is %q, want %q", m, got, want)
		}
	}
	if uptime, err := strconv.Atoi(r.leader.Metric("zk_leader_uptime")); err != nil || uptime <= 0 {
		t.Errorf("zk_leader_uptime is %d, %v", uptime, err)
	}
}

// It must make the ensemble's first writes.
func (r roles) checkProposalSizes(t *testing.T) {
	conn := r.leader.Dial()
	create(t, conn, "/sized", proto.Persistent)
	for _, size := range []int{1000, 100} {
		mustDo(t, conn, proto.Request{Op: proto.OpSetData, Path: "/sized", Data: make([]byte, size), Version: proto.AnyVersion})
	}
	pattern := "162/48/1062" // The least is the session's.
	switch {
	case !slices.ContainsFunc(r.Members, func(m *rig.Member) bool { return m.Kind == rig.Apache }):
		pattern = "16[29]/66/106[29]" // With its password's verifier too.
	case r.leader.Kind == rig.Paddock:
		pattern = "16[29]/48/106[29]" // The first write in a second names its author.
	}
	metric := func(which string) string { return r.leader.Metric("zk_" + which + "_proposal_size") }
	want := metric("last") + "/" + metric("min") + "/" + metric("max")
	if !regexp.MustCompile("^" + pattern + "$").MatchString(want) {
		t.Errorf("mntr has the sizes %s, want %s", want, pattern)
	}
	for _, m := range r.Members {
		answer, err := client.FourLetterWord(m.Addr, "srvr")
		_, sizes, _ := strings.Cut(answer, "\nProposal sizes last/min/max: ")
		if err != nil || m == r.leader && sizes != want+"\n" || m != r.leader && sizes != "" {
			t.Errorf("%s answers srvr with %q, %v; want the sizes %s from the leader alone", m, answer, err, want)
		}
	}
}

func (r roles) checkConfigZnode(t *testing.T) {
	want := readConfigZnode(t, r.leader)
	if lines := strings.Count(string(want.Data), "server."); lines != len(r.Members) {
		t.Errorf("the leader names %d servers: %q", lines, want.Data)
	}
	for _, m := range r.Except(r.leader) {
		if got := readConfigZnode(t, m); !cmp.Equal(want, got) {
			t.Errorf("%s has\n%q %+v %v\nand %s has\n%q %+v %v", m, got.Data, got.Stat, got.ACL, r.leader, want.Data, want.Stat, want.ACL)
		}
	}
}

func readConfigZnode(t *testing.T, m *rig.Member) client.Node {
	t.Helper()
	const path = "/zookeeper/config"
	nodes, err := m.Dial().Walk(path)
	if err != nil {
		t.Fatal(err)
	}
	node := nodes[path]
	node.Stat.Mtime = 0 // Each Apache server stamps it with its own clock.
	return node
}

func (r roles) checkForwardedWrites(t *testing.T) {
	for _, m := range []*rig.Member{r.followers[0], r.observer} {
		conn, root := connectZk(t, m.Addr), fmt.Sprint("/through", m.ID)
		writeVariety(t, conn, root)
		_, err := conn.Set(root+"/secret", nil, proto.AnyVersion)
		wantZkError(t, err, zk.ErrNoAuth)
		wantZkError(t, conn.AddAuth("digest", []byte("ann:secret")), nil)
		_, err = conn.Set(root+"/secret", nil, proto.AnyVersion) // Only the leader checks, so the identity must reach it.
		wantZkError(t, err, nil)

		created := mustDo(t, m.Dial(), proto.Request{Op: proto.OpCreate2, Path: root + "/stat-", Mode: proto.PersistentSequential, ACL: acl.Open.Entries()})
		if stored := mustDo(t, m.Dial(), proto.Request{Op: proto.OpExists, Path: created.Path}); stored.Stat != created.Stat {
			t.Errorf("%s answered create2 with %+v, and stored %+v", m, created.Stat, stored.Stat)
		}
	}
	wantSameTrees(t, r.Ensemble)
}

// The learner finds the read and the writes that it missed waiting at once.
func (r roles) checkSync(t *testing.T) {
	writer := r.leader.Dial()
	create(t, writer, "/synced", proto.Persistent)
	for _, m := range []*rig.Member{r.followers[0], r.observer} {
		reader := m.Dial()
		for range 5 {
			m.Pause()
			var last client.Reply
			for range 20 {
				last = mustDo(t, writer, proto.Request{Op: proto.OpSetData, Path: "/synced", Version: proto.AnyVersion})
			}
			err := reader.Send(proto.Request{Op: proto.OpSync, Path: "/synced"}, proto.Request{Op: proto.OpExists, Path: "/synced"})
			m.Resume()
			synced, syncErr := reader.Receive()
			read, readErr := reader.Receive()
			if err := errors.Join(err, syncErr, readErr); err != nil || synced.Path != "/synced" || read.Stat != last.Stat {
				t.Fatalf("%s answered %+v and %+v, %v; want %+v", m, synced, read.Stat, err, last.Stat)
			}
		}
	}
}

func (r roles) checkSessionMoves(t *testing.T) {
	const sessionMoved proto.Code = -118
	from := r.leader
	conn := from.Dial()
	create(t, conn, "/mover", proto.Ephemeral)
	for i, to := range []*rig.Member{r.followers[0], r.followers[1], r.observer, r.leader} {
		forged := conn.Resume()
		forged.Password = make([]byte, proto.PasswordSize)
		_, err := client.Dial(t.Context(), to.Addr, forged)
		wantZkError(t, err, client.ErrSessionExpired)

		moved := moveSession(t, conn, to)
		write := proto.Request{Op: proto.OpSetData, Path: "/mover", Version: proto.AnyVersion}
		if reply, err := conn.Do(write); reply.Code != sessionMoved && !client.IsHangUp(err) {
			t.Fatalf("a write through %s after the move to %s: %v, %v", from, to, reply.Code, err)
		}
		if stat := mustDo(t, moved, write).Stat; stat.Version != int32(i+1) || stat.EphemeralOwner != conn.Handshake.Session {
			t.Fatalf("after move %d, to %s: %+v", i+1, to, stat)
		}
		from, conn = to, moved
	}

	ahead := conn.Resume()
	ahead.LastZxidSeen = (r.Epoch() + 1) << 32
	if _, err := client.Dial(t.Context(), r.followers[0].Addr, ahead); !client.IsHangUp(err) {
		t.Errorf("a client that has seen a later zxid got %v, want a hang-up", err)
	}
}

// Only the leader expires sessions, so it must hear of those that ping a learner.
func (r roles) checkExpiry(t *testing.T) {
	brief, watcher := proto.ConnectRequest{TimeoutMs: 3000}, r.followers[1].Dial()
	learners := []*rig.Member{r.followers[0], r.observer}
	var pinging, silent []*client.Conn
	for _, m := range learners {
		pinging = append(pinging, dial(t, m, brief))
	}
	create(t, watcher, "/silent", proto.Persistent)
	for _, m := range learners { // These begin later, so would not expire first if pings were lost.
		conn := dial(t, m, proto.ConnectRequest{TimeoutMs: brief.TimeoutMs + 1500})
		create(t, conn, fmt.Sprint("/silent/", m.ID), proto.Ephemeral)
		silent = append(silent, conn)
	}
	mustDo(t, watcher, proto.Request{Op: proto.OpSync, Path: "/"})
	list := proto.Request{Op: proto.OpGetChildren, Path: "/silent", Watch: true}
	if children := mustDo(t, watcher, list).Children; len(children) != len(silent) {
		t.Fatalf("the ephemerals are %q", children)
	}
	testkit.Await(t, "the silent sessions to expire", func() error {
		for _, conn := range pinging {
			mustDo(t, conn, proto.Request{Op: proto.OpPing})
		}
		if children := mustDo(t, watcher, list).Children; len(children) > 0 {
			return fmt.Errorf("%q remain", children)
		}
		return nil
	})
	if events := watcher.Events(); !slices.ContainsFunc(events, func(e client.Event) bool { return e.Path == "/silent" }) {
		t.Errorf("the watcher got %+v", events)
	}
	for i, m := range learners {
		create(t, pinging[i], fmt.Sprint("/alive", m.ID), proto.Persistent)
		if _, err := silent[i].Receive(); !client.IsHangUp(err) {
			t.Errorf("an expired session's connection to %s: got %v, want a hang-up", m, err)
		}
		_, err := client.Dial(t.Context(), m.Addr, silent[i].Resume())
		wantZkError(t, err, client.ErrSessionExpired)
	}
}

func (r roles) checkContainerSweep(t *testing.T) {
	conn, open := connectZk(t, r.followers[0].Addr), zk.WorldACL(zk.PermAll)
	_, err := conn.CreateContainer("/box", nil, zk.FlagContainer, open)
	wantZkError(t, err, nil)
	_, err = conn.Create("/box/item", nil, 0, open)
	wantZkError(t, err, nil)
	_, _, watch, err := conn.GetW("/box")
	wantZkError(t, err, nil)
	wantZkError(t, conn.Delete("/box/item", 0), nil)
	wantEvent(t, watch, zk.EventNodeDeleted)
}

func (r roles) checkObserverHasNoVote(t *testing.T) {
	for _, m := range r.followers {
		m.Kill()
	}
	testkit.Await(t, "the leader and the observer to stop serving", func() error {
		for _, m := range r.Answering() {
			if status, err := m.Status(); err == nil {
				return fmt.Errorf("%s serves as %s", m, status.Mode)
			}
		}
		return nil
	})
	r.leader.Kill()
	r.Start(r.followers...) // The observer must find their leader.
	create(t, r.observer.Dial(), "/new-epoch", proto.Persistent)
	wantSameTrees(t, r.Ensemble)
}
