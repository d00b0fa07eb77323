//go:build interop

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestEnsembleSwapsToPaddockAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Apache, 3)
	load := startWorkload(t, e)
	for _, kind := range []rig.Kind{rig.Paddock, rig.Apache} {
		e.Migrate(kind, func(m *rig.Member, kind rig.Kind) {
			changesKind := m.Kind != kind
			load.restart(m, kind)
			if changesKind {
				writeVariety(t, load.owners[0].conn, fmt.Sprintf("/epoch%d-%s%d", e.Epoch(), kind, m.ID))
				wantSameDigests(t, e)
			}
		})
		load.addEphemeralOwners() // Their sessions and passwords come from this kind alone.
	}
	load.finish()
}

func TestEnsembleSyncsALearner(t *testing.T) {
	t.Parallel()
	for name, kinds := range pairings {
		t.Run(name, func(t *testing.T) {
			e := newEnsemble(t, kinds.learner, 3)
			for _, m := range e.Members { // Or Apache may send a DIFF of any length, depending on where its logs rolled.
				m.Settings["snapshotSizeFactor"] = "-1"
			}
			learner := e.Start(e.Members...)
			writeVariety(t, connectZk(t, learner.Addr), "/before")
			strandProposal(t, e, learner, kinds.leader)
			rejoin(t, e, learner, "TRUNC")
			wantNoStrandedWrite(t, learner)

			writes := ledger.New(t, learner.Dial())
			learner.Kill()
			writeVariety(t, connectZk(t, e.AwaitLeader().Addr), "/missed")
			rejoin(t, e, learner, "DIFF")
			wantNoStrandedWrite(t, learner) // The truncation has outlived a restart.
			wantSameTrees(t, e)

			learner.Kill()
			outrunHistory(t, e.AwaitLeader())
			writes.Start(e.Addrs()...) // So writes commit while the snapshot is sent.
			writes.Await(300)
			rejoin(t, e, learner, "SNAP")
			wantSameDigests(t, e)
			writes.Audit(learner.Dial())
			wantSameTrees(t, e)

			learner.Kill()
			learner.Kind = kinds.leader // The other kind must be able to start from what a SNAP left.
			rejoin(t, e, learner, "DIFF")
			writes.Audit(learner.Dial())
			wantSameTrees(t, e)
		})
	}
}

// The learner misses more than either kind of leader keeps in memory, and less than a third of the tree.
func TestEnsembleSyncsALearnerFromTheLogFiles(t *testing.T) {
	for name, kinds := range pairings {
		t.Run(name, func(t *testing.T) {
			e := newEnsemble(t, kinds.leader, 3)
			for _, m := range e.Members {
				m.Settings["initLimit"], m.Settings["syncLimit"], m.Settings["snapCount"] = "300", "100", "100"
				m.Settings["autopurge.purgeInterval"] = "0"
				m.Settings["snapshotSizeFactor"] = "1" // Apache counts whole files, with the space that they reserve.
			}
			leader := e.Start(e.Members...)
			learner, conn := e.Except(leader)[0], leader.Dial()
			e.Swap(learner, kinds.learner)
			for i := range 90 {
				mustDo(t, conn, proto.Request{Op: proto.OpCreate, Path: fmt.Sprint("/large-", i), Data: make([]byte, 1_000_000), ACL: acl.Open.Entries()})
			}
			mustDo(t, learner.Dial(), proto.Request{Op: proto.OpSync, Path: "/"})
			learner.Stop()
			writeVariety(t, connectZk(t, leader.Addr), "/missed")
			outrunHistory(t, leader)
			for range 2 { // What it was sent is in its own log.
				rejoin(t, e, learner, "DIFF")
				if got := mustDo(t, learner.Dial(), proto.Request{Op: proto.OpExists, Path: "/bulk"}).Stat.Version; got != 600 {
					t.Fatalf("it has %d of the last 600 writes", got)
				}
				if complaint := learner.WrongDigest(); complaint != "" {
					t.Fatal(complaint)
				}
				learner.Stop()
			}
		})
	}
}

// The leader's history has gone on in a new epoch, so no plain TRUNC can end at its tip.
func TestEnsembleDropsAProposalThatHistoryPassedBy(t *testing.T) {
	for name, kinds := range pairings {
		t.Run(name, func(t *testing.T) {
			e := newEnsemble(t, kinds.learner, 3)
			learner := e.Start(e.Members...)
			strandProposal(t, e, learner, kinds.leader)
			writeVariety(t, connectZk(t, e.AwaitLeader().Addr), "/after")
			for range 2 {
				e.Start(learner)
				t.Logf("%s was synced by %s", learner, learner.Syncs())
				wantNoStrandedWrite(t, learner)
				wantSameTrees(t, e)
				wantSameDigests(t, e)
				learner.Kill()
			}
		})
	}
}

const strandedPath = "/never-committed"

// strandProposal kills leader with a write that only its own log holds, and
// restarts the other members as kind. They commit nothing meanwhile.
func strandProposal(t *testing.T, e *rig.Ensemble, leader *rig.Member, kind rig.Kind) {
	t.Helper()
	conn, others := leader.Dial(), e.Except(leader)
	for _, m := range others {
		m.Dial() // The reply shows that it has caught up.
	}
	for _, m := range others {
		m.Pause()
	}
	if err := conn.Send(proto.Request{Op: proto.OpCreate, Path: strandedPath, ACL: acl.Open.Entries()}); err != nil {
		t.Fatal(err)
	}
	leader.Await("the leader to log its proposal", func() error {
		for _, path := range leader.Files("log.*") {
			if log, err := os.ReadFile(path); err != nil || bytes.Contains(log, []byte(strandedPath)) {
				return err
			}
		}
		return errors.New("no log holds it")
	})
	leader.Kill()
	if reply, err := conn.Receive(); err == nil {
		t.Fatalf("a write that no follower had was answered: %+v", reply)
	}
	for _, m := range others {
		m.Kill()
		m.Kind = kind
	}
	e.Start(others...)
}

func wantNoStrandedWrite(t *testing.T, m *rig.Member) {
	t.Helper()
	if reply, err := m.Dial().Do(proto.Request{Op: proto.OpExists, Path: strandedPath}); err != nil || reply.Code != proto.NoNode {
		t.Fatalf("%s on %s: %v, %v", strandedPath, m, reply.Code, err)
	}
}

// outrunHistory writes more than a leader keeps in memory for a DIFF: for Apache 500
// transactions, and for Paddock 16 MiB.
func outrunHistory(t *testing.T, leader *rig.Member) {
	t.Helper()
	conn := leader.Dial()
	create(t, conn, "/bulk", proto.Persistent)
	for range 600 {
		mustDo(t, conn, proto.Request{Op: proto.OpSetData, Path: "/bulk", Data: make([]byte, 40<<10), Version: proto.AnyVersion})
	}
}

// rejoin starts learner, and checks in the logs that one sync of this mode was enough.
func rejoin(t *testing.T, e *rig.Ensemble, learner *rig.Member, mode string) {
	t.Helper()
	leader := e.AwaitLeader()
	logged := len(leader.Output())
	if now := e.Start(learner); now != leader {
		t.Fatalf("%s took over from %s", now, leader)
	}
	testkit.Await(t, "the logs to show a "+mode, func() error {
		modes := learner.Syncs()
		if len(modes) == 0 {
			return fmt.Errorf("%s shows no sync", learner)
		}
		if !slices.Equal(modes, []string{mode}) {
			t.Fatalf("%s synced %s by %s, want %s", leader, learner, modes, mode)
		}
		if said := fmt.Sprintf("id=%d mode=%s", learner.ID, mode); leader.Kind == rig.Paddock && !strings.Contains(leader.Output()[logged:], said) {
			return fmt.Errorf("%s has not logged %q", leader, said)
		}
		return nil
	})
	t.Logf("%s synced %s by %s", leader, learner, mode)
}
