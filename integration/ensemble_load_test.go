//go:build interop

package integration

import (
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/history"
	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var pairings = map[string]struct{ leader, learner rig.Kind }{
	"Apache leads Paddock":  {rig.Apache, rig.Paddock},
	"Paddock leads Apache":  {rig.Paddock, rig.Apache},
	"Paddock leads Paddock": {rig.Paddock, rig.Paddock},
}

// newEnsemble returns voters, not yet started, whose sessions can expire.
func newEnsemble(t *testing.T, kind rig.Kind, voters int) *rig.Ensemble {
	return rig.NewEnsemble(t, kind, voters, treeSettings(rig.Settings{
		"minSessionTimeout": "1000", "snapCount": "2000", "preAllocSize": "1024",
		"znode.container.checkIntervalMs": "200",
	}))
}

// workload is all that clients do to an ensemble while a test disturbs it.
type workload struct {
	t        *testing.T
	ensemble *rig.Ensemble
	writes   *ledger.Ledger
	history  *history.History
	owners   []*ephemeralOwner
}

const signalPath = "/signal"

// startWorkload starts the ensemble too. If that has an Apache member, the load is
// limited: a quorum of Paddocks at full speed leaves Apache ever further behind.
func startWorkload(t *testing.T, e *rig.Ensemble) *workload {
	t.Helper()
	e.Start(e.Members...)
	return startLoad(t, e)
}

// startLoad is startWorkload for an ensemble that serves.
func startLoad(t *testing.T, e *rig.Ensemble) *workload {
	t.Helper()
	conn := e.AwaitLeader().Dial()
	create(t, conn, signalPath, proto.Persistent)
	w := &workload{t: t, ensemble: e, writes: ledger.New(t, conn), history: history.Start(t, e.Addrs()...)}
	if slices.ContainsFunc(e.Members, func(m *rig.Member) bool { return m.Kind == rig.Apache }) {
		w.writes.Limit(1500)
	}
	w.writes.Start(e.Addrs()...)
	w.addEphemeralOwners()
	w.awaitProgress()
	return w
}

// addEphemeralOwners opens a session for each member, with a real client that chooses its own server.
func (w *workload) addEphemeralOwners() {
	w.t.Helper()
	for range w.ensemble.Members {
		w.owners = append(w.owners, newEphemeralOwner(w.t, w.ensemble.Addrs(), fmt.Sprint("/owner-", len(w.owners))))
	}
}

func (w *workload) awaitProgress() {
	w.t.Helper()
	w.history.Await(20)
	w.writes.Await(300)
}

// wantCarriesOn checks that all clients go on, with their sessions, ephemerals
// and the watches that they set before the last disturbance.
func (w *workload) wantCarriesOn() {
	w.t.Helper()
	w.awaitProgress()
	for _, r := range w.owners {
		r.wantQuiet()
	}
	mustDo(w.t, w.ensemble.AwaitLeader().Dial(), proto.Request{Op: proto.OpSetData, Path: signalPath, Version: proto.AnyVersion})
	for _, r := range w.owners {
		r.awaitSignal()
		r.wantSession()
		r.watch()
	}
}

// restart stops m with SIGTERM and starts it as kind. That may cost each session one reconnect, and an election beside Apache does.
func (w *workload) restart(m *rig.Member, kind rig.Kind) {
	w.t.Helper()
	before, led := w.history.Connections(), w.ensemble.AwaitLeader() == m
	hasApache := slices.ContainsFunc(w.ensemble.Members, func(m *rig.Member) bool { return m.Kind == rig.Apache })
	w.ensemble.Swap(m, kind)
	w.wantCarriesOn()
	after := w.history.Connections()
	for i := range after {
		if reconnects := after[i] - before[i]; reconnects > 1 || led && hasApache && reconnects == 0 {
			w.t.Fatalf("the restart of %s (leader: %t) took the sessions from %d connections to %d", m, led, before, after)
		}
	}
}

// finish ends the load, checks its records, and compares the members that answer.
func (w *workload) finish() {
	w.t.Helper()
	wantSameDigests(w.t, w.ensemble)
	w.writes.Stop()
	w.history.Check(w.ensemble.AwaitLeader().Dial())
	for _, m := range w.ensemble.Answering() {
		w.writes.Audit(m.Dial())
	}
	wantSameTrees(w.t, w.ensemble)
	w.t.Logf("%d pipelined writes were acknowledged, and the last epoch is %d", w.writes.Acknowledged(), w.ensemble.Epoch())
}

func wantSameTrees(t *testing.T, e *rig.Ensemble) {
	t.Helper()
	leader := e.AwaitLeader()
	want := readTree(t, leader.Server)
	for _, m := range e.Answering() {
		wantTree(t, m.Server, want)
	}
}

// wantSameDigests compares the digests that members note after the call. Earlier
// ones may be of no state at all: Apache notes them while it replays over a fuzzy snapshot.
func wantSameDigests(t *testing.T, e *rig.Ensemble) {
	t.Helper()
	const digestInterval = 128 // Both kinds note a digest at each multiple.
	members, conn := e.Answering(), e.AwaitLeader().Dial()
	// A refused write takes a zxid too, and leaves the tree as it is.
	advance := func() int64 {
		reply, err := conn.Do(proto.Request{Op: proto.OpDelete, Path: "/absent"})
		if err != nil {
			t.Fatal(err)
		}
		return reply.Zxid
	}
	first := advance()
	for last := first; last/digestInterval == first/digestInterval; {
		last = advance()
	}
	testkit.Await(t, "a new zxid at which all members have a digest", func() error {
		byZxid := map[int64][]string{}
		for _, m := range members {
			for zxid, digest := range m.Digests() {
				if zxid <= first {
					continue
				}
				if others := byZxid[zxid]; len(others) > 0 && others[0] != digest {
					t.Fatalf("at zxid %#x, %s has the digest %s and others have %s", zxid, m, digest, others)
				}
				byZxid[zxid] = append(byZxid[zxid], digest)
			}
		}
		for _, digests := range byZxid {
			if len(digests) == len(members) {
				return nil
			}
		}
		return errors.New("there is none")
	})
	for _, m := range members {
		if found := m.WrongDigest(); found != "" {
			t.Fatalf("%s found a wrong digest in a transaction: %s", m, found)
		}
	}
}

// ephemeralOwner is a session that holds an ephemeral and watches signalPath.
type ephemeralOwner struct {
	t       *testing.T
	conn    *zk.Conn
	path    string
	session int64
	signal  <-chan zk.Event
}

func newEphemeralOwner(t *testing.T, addrs []string, path string) *ephemeralOwner {
	t.Helper()
	conn, _, err := zk.Connect(addrs, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	wantZkError(t, err, nil)
	t.Cleanup(conn.Close)
	r := &ephemeralOwner{t: t, conn: conn, path: path}
	r.awaitConnection()
	_, err = conn.Create(path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	wantZkError(t, err, nil)
	r.session = conn.SessionID()
	r.watch()
	return r
}

func (r *ephemeralOwner) awaitConnection() {
	r.t.Helper()
	testkit.Await(r.t, "a connection for "+r.path, func() error { _, err := r.conn.Sync("/"); return err })
}

func (r *ephemeralOwner) watch() {
	r.t.Helper()
	var err error
	_, _, r.signal, err = r.conn.GetW(signalPath)
	wantZkError(r.t, err, nil)
}

func (r *ephemeralOwner) wantQuiet() {
	r.t.Helper()
	r.awaitConnection()
	select {
	case event := <-r.signal:
		r.t.Fatalf("the owner of %s got %+v before the signal", r.path, event)
	default:
	}
}

func (r *ephemeralOwner) awaitSignal() {
	r.t.Helper()
	wantEvent(r.t, r.signal, zk.EventNodeDataChanged)
}

func (r *ephemeralOwner) wantSession() {
	r.t.Helper()
	if _, stat, err := r.conn.Get(r.path); err != nil || stat.EphemeralOwner != r.session || r.conn.SessionID() != r.session {
		r.t.Fatalf("session %#x became %#x, and %s is %+v, %v", r.session, r.conn.SessionID(), r.path, stat, err)
	}
}

func wantEvent(t *testing.T, watch <-chan zk.Event, want zk.EventType) {
	t.Helper()
	select {
	case event := <-watch:
		if event.Type != want {
			t.Fatalf("got %+v, want %s", event, want)
		}
	case <-time.After(testkit.Patience):
		t.Fatalf("the watch never fired with %s", want)
	}
}
