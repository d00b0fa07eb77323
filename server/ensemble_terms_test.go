package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum"
	"github.com/paddock-zk/paddock/server"
)

func TestStoppingLeaderAnswersWhatIsInFlightAndSessionsGoOn(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	s := leader.dial()
	release := leader.tap.holdSync(s, createAs(proto.Ephemeral, "/lock"))
	stopped := make(chan error)
	go func() { stopped <- leader.Close() }()
	s.expectSilence()
	release()
	s.next(proto.OK)
	if err := <-stopped; err != nil {
		t.Fatal(err)
	}
	peers{a, b}.roles()
	if wrote := a.dialWith(s.Resume()).do(setData("/lock", "still mine")); zxid.Epoch(wrote.Zxid) < 2 {
		t.Errorf("the new leader wrote %#x", wrote.Zxid)
	}
}

func TestLeaderWithoutAQuorumStopsServingUntilItHasOne(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	s := leader.dialWith(proto.ConnectRequest{TimeoutMs: 3000})
	s.do(createAs(proto.Ephemeral, "/lock"))
	peers{a, b}.stop()
	s.expectHangUp()
	leader.awaitNotServing()
	if err := leader.ExpireSession(s.Handshake.Session); !errors.Is(err, server.ErrNotServing) {
		t.Errorf("got %v, want %v", err, server.ErrNotServing)
	}
	peers{a}.start()
	a.dialWith(s.Resume()).do(setData("/lock", "still mine"))
}

func TestRestartedFollowerCatchesUpByDiff(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	a.fill("before", 5)
	a.stop()
	b.fill("missed", 5)
	peers{a}.start()
	a.expectSyncedBy("DIFF")
	peers{leader, a, b}.agree()
}

func TestRestartedEnsembleStillSyncsByDiff(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, settings{"snapCount": "10", "autopurge.purgeInterval": "0"})
	a.fill("before", 25)
	a.stop()
	want := b.fill("missed", 25)
	peers{b, leader}.stop()
	peers{leader, b}.start()
	peers{a}.start()
	a.expectSyncedBy("DIFF")
	a.serves(want)
}

func TestFollowerFarBehindTakesASnapshotAndRestartsFromIt(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	a.fill("before", 5)
	a.stop()
	leader.overflowWindow()
	peers{a}.start()
	a.expectSyncedBy("SNAP")
	a.fill("after", 5)
	a.stop()
	peers{a}.start()
	a.expectSyncedBy("DIFF")
	peers{leader, a, b}.agree()
}

// overflowWindow writes more than a leader can send as a DIFF.
func (p *peer) overflowWindow() {
	p.t.Helper()
	s, value := p.dial(), strings.Repeat("x", 1_000_000)
	path := s.do(createAs(proto.PersistentSequential, "/large-")).Path
	for range quorum.WindowBytes/len(value) + 1 {
		s.do(setData(path, value))
	}
	s.do(setData(path, "small again"))
}

// strand leaves a write in the leader's log alone, and stops all three.
func strand(leader, a, b *peer, write proto.Request) {
	leader.t.Helper()
	s := leader.dial()
	a.dial()
	b.dial()
	testkit.Await(leader.t, "the followers to catch up", func() error {
		if z := leader.zxid(); a.zxid() != z || b.zxid() != z {
			return errors.New("one is behind")
		}
		return nil
	})
	a.tap.failWrite.Store(true)
	b.tap.failWrite.Store(true)
	s.send(write)
	for _, p := range []*peer{a, b} {
		<-p.Done()
		if err := p.Close(); !errors.Is(err, errTapped) {
			p.t.Fatalf("got %v, want %v", err, errTapped)
		}
	}
	leader.stop()
	s.expectHangUp()
}

func TestOldLeaderDropsTheWriteThatOnlyItLogged(t *testing.T) {
	t.Parallel()
	old, a, b := startTrio(t, nil)
	old.fill("committed", 5)
	strand(old, a, b, create("/stranded", ""))
	peers{a, b}.start()
	want := a.fill("later", 5)

	for _, mode := range []string{"TRUNC", "DIFF"} {
		peers{old}.start()
		old.expectSyncedBy(mode)
		old.serves(want)
		old.stop()
	}
}

func (p *peer) epochPath(name string) string {
	return filepath.Join(p.config.DataDir, "version-2", name)
}

func (p *peer) writeEpoch(name, text string) {
	p.t.Helper()
	if err := os.WriteFile(p.epochPath(name), []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (p *peer) expectEpochs(accepted, current int) {
	p.t.Helper()
	for name, want := range map[string]int{"acceptedEpoch": accepted, "currentEpoch": current} {
		if got, err := os.ReadFile(p.epochPath(name)); string(got) != strconv.Itoa(want) {
			p.t.Fatalf("%s holds %q (%v), want %d", name, got, err, want)
		}
	}
}

func TestNewEpochIsAboveEveryAcceptedOne(t *testing.T) {
	t.Parallel()
	pair := newEnsemble(t, 2, 0, nil).start()
	pair.stop()
	pair[0].writeEpoch("acceptedEpoch", "41\r\n")
	earlier := len(pair[1].log.String())
	epoch := int(zxid.Epoch(pair.start()[0].dial().do(create("/a", "")).Zxid))
	// An election that is given up, as when two dials cross, can use an epoch.
	if most := 41 + strings.Count(pair[1].log.String()[earlier:], "found a leader"); epoch <= 41 || epoch > most {
		t.Errorf("the epoch is %d, want 42 to %d", epoch, most)
	}
	for _, p := range pair {
		p.expectEpochs(epoch, epoch)
	}
}

func TestEpochOfTheLogIsAdoptedOnlyWithTheUpdatingMarker(t *testing.T) {
	t.Parallel()
	pair := newEnsemble(t, 2, 0, nil).start()
	p := pair[0]
	epoch := int(zxid.Epoch(p.dial().do(create("/a", "")).Zxid))
	pair.stop()

	p.versionDir().remove("paddock.*") // As if Apache had written here.
	p.writeEpoch("currentEpoch", "0")
	p.start().stop()
	p.expectEpochs(epoch, 0)

	p.writeEpoch("updatingEpoch", "")
	p.start().stop()
	p.expectEpochs(epoch, epoch)
	if left := p.files("updatingEpoch"); len(left) > 0 {
		t.Errorf("%s is still there", left)
	}
}

func TestUnreadableEpochIsRefusedByName(t *testing.T) {
	t.Parallel()
	p := newEnsemble(t, 1, 0, nil).start()[0]
	p.stop()
	p.writeEpoch("currentEpoch", "")
	if err := p.tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), p.epochPath("currentEpoch")) {
		t.Errorf("got %v", err)
	}
}

func TestPeerPortInUseIsRefusedByName(t *testing.T) {
	t.Parallel()
	first := newEnsemble(t, 1, 0, nil).start()[0]
	taken := strings.Split(first.config.Settings["server.1"], ":")[1]
	for port, line := range map[string]string{"quorum": "127.0.0.1:%[1]s:%[2]s", "election": "127.0.0.1:%[2]s:%[1]s"} {
		second := newEnsemble(t, 1, 0, nil)[0]
		second.config.Settings["server.1"] = fmt.Sprintf(line, taken, strings.Split(second.config.Settings["server.1"], ":")[1])
		if err := second.tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "the "+port+" port of server.1") {
			t.Errorf("got %v, want the %s port named", err, port)
		}
	}
}
