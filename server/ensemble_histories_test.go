package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// storedState returns the fields of paddock.json.
func (p *peer) storedState() (fields map[string]any) {
	p.t.Helper()
	d := p.versionDir()
	text, err := os.ReadFile(d.Path("paddock.json"))
	d.check(err)
	d.check(json.Unmarshal(text, &fields))
	return fields
}

func (p *peer) hasConfirmedID() bool {
	id, _ := strconv.ParseUint(fmt.Sprint(p.storedState()["history"]), 10, 64)
	return ensemble.HistoryID(id).IsConfirmed()
}

// forgetIDs leaves stopped members' disks as the first release would have.
func (ps peers) forgetIDs() peers {
	for _, p := range ps {
		p.versionDir().dropFromState("history", "standalone", "committed")
	}
	return ps
}

func (p *peer) divergedDirs() []string {
	found, _ := filepath.Glob(p.versionDir().Path("diverged-*"))
	return found
}

// haveSetAside checks that each member has said so, and that its old files serve want.
func (ps peers) haveSetAside(want map[string]client.Node) {
	for _, p := range ps {
		p.t.Helper()
		p.awaitLog("the leader may lack writes that this server had committed")
		dirs := p.divergedDirs()
		if len(dirs) != 1 {
			p.t.Fatalf("server %s has set aside %v", p.config.Settings["myid"], dirs)
		}
		m := newMachine(p.t, nil)
		m.versionDir().check(os.CopyFS(m.versionDir().Path(""), os.DirFS(dirs[0])))
		got := m.start().dial().tree()
		for path, node := range want {
			if diff := cmp.Diff(node.Data, got[path].Data); diff != "" || got[path].Stat.Mzxid != node.Stat.Mzxid {
				p.t.Fatalf("the files that were set aside hold %+v at %s, want %+v", got[path], path, node)
			}
		}
	}
}

// twoHistories returns stopped members. The last has one history, and the others
// another with the same epochs, begun by initialize.
func twoHistories(t *testing.T, oldSize, newSize int) (all peers, older, newer map[string]client.Node) {
	all = newEnsemble(t, 3, 0, nil).start()
	older = all[2].fill("old", oldSize)
	all[2:].stop()
	all[:2].stop()
	newer = all[:2].wipe().initialize().start()[0].fill("new", newSize)
	return all, older, newer
}

func TestFirstStartWithoutABucketWaitsForEveryVoter(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, nil)
	all[:2].launch().waitFor(`servers \[3\] out of reach.*create the file .*initialize`)
	all[2:].start()
	all.serve(all[0].fill("first", 1))
}

func TestMemberWithAnotherHistoryWaitsUntilAnOperatorChooses(t *testing.T) {
	t.Parallel()
	all, older, newer := twoHistories(t, 3, 3)
	all[2:].launch().waitFor(`servers \[1 2\] have another history.*paddock recover`)
	all[:2].serve(newer)

	all[2].stop()
	all[2].recover()
	all[2:].start()
	all.serve(older)
	all[:2].haveSetAside(newer)
}

func TestDiskWithoutAnIDIsSetAsideAndNeverMixedWithAnotherHistory(t *testing.T) {
	t.Parallel()
	for name, newSize := range map[string]int{"a shorter one": 2, "one as long": 6, "a longer one": 12} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, older, newer := twoHistories(t, 6, newSize)
			all[2:].forgetIDs().start()
			all.serve(newer)
			all[2:].haveSetAside(older)

			all.stop()
			all[1:].start().serve(newer) // It has its vote back.
		})
	}
}

func TestHistoryWithoutAnIDGetsOneAndSetsNothingAside(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	all[0].fill("old", 3)
	all.agree()
	all[:1].stop()
	all[1:].roles()
	want := all[1].fill("new", 3)
	all[1:].stop()
	all.forgetIDs()[1:].start()
	if id := all[1].storedState()["history"]; id != nil {
		t.Fatalf("it has made the id %v while a voter is away", id)
	}
	all[:1].start()[0].expectSyncedBy("DIFF")
	testkit.Await(t, "one id", func() error {
		ids := map[any]bool{}
		for _, p := range all {
			ids[p.storedState()["history"]] = true
		}
		if len(ids) != 1 || !all[0].hasConfirmedID() {
			return fmt.Errorf("the ids are %v", ids)
		}
		return nil
	})
	all.serve(want)
	for _, p := range all {
		if dirs := p.divergedDirs(); len(dirs) > 0 {
			t.Errorf("a member has set aside %v", dirs)
		}
	}
}

// growing returns three stopped members, of which the first has a standalone server's disk.
func growing(t *testing.T, size int) (peers, map[string]client.Node) {
	alone := newTestBucket(t).machine(nil).withoutBucket().start()
	want := alone.fill("old", size)
	alone.stop()
	all := newEnsemble(t, 3, 0, nil)
	all[0].config.DataDir = alone.config.DataDir
	return all, want
}

func TestStandaloneServerAndEmptyMembersWaitAndNameTheCommand(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{1, 2, 0}, {0, 1, 2}, {2, 0, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			all, want := growing(t, 20)
			for _, i := range order {
				all[i : i+1].launch().waitFor("")
			}
			all.waitFor("to serve the data of server 1.*stop server 1, run 'paddock recover")
			all[0].stop()
			all[0].recover()
			all[:1].start()
			all.serve(want)
		})
	}
}

func TestStandaloneServerKeepsItsFilesWhereTheOthersHaveBegunWithoutIt(t *testing.T) {
	t.Parallel()
	for _, newSize := range []int{0, 40} {
		t.Run(fmt.Sprint("by initialize, with writes: ", newSize), func(t *testing.T) {
			t.Parallel()
			all, older := growing(t, 20)
			all[1:].initialize().start()
			if newSize > 0 {
				all[1].fill("new", newSize)
			}
			all[:1].launch().waitFor("another history")
			all[0].stop()
			all[:1].forgetIDs().start().haveSetAside(older)
			all.agree()

			all[0].stop() // The manual's way to serve that data again.
			aside := os.DirFS(all[0].divergedDirs()[0])
			d := all[:1].wipe()[0].versionDir()
			d.check(os.CopyFS(d.Path(""), aside))
			all[0].recover()
			all[:1].start()
			all.serve(older)
		})
	}
	t.Run("in an empty prefix", func(t *testing.T) {
		t.Parallel()
		all, older := growing(t, 20)
		all.shipTo(newTestBucket(t))[1:].start()
		all[:1].start().haveSetAside(older)
		all.agree()
	})
}

func TestMemberSetsAsideCommittedWritesThatALaggingLeaderLacks(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, nil).start()
	leader, followers := all.roles()
	lagging, wiped := followers[:1], followers[1:]
	lagging[0].fill("old", 3)
	lagging.stop()
	acknowledged := leader.fill("lost", 3)
	peers{leader}.stop()
	wiped.stop()
	wiped.wipe().initialize() // As Apache's do by default.
	want := followers.start()[0].fill("new", 3)
	peers{leader}.start().haveSetAside(acknowledged)
	all.serve(want)
}

func TestCrashSweepOfAMemberThatSetsAnotherHistoryAside(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout settings) {
		trio := newFaultyTrio(t, layout)
		p, others := trio.start()[0], trio.peers[1:]
		p.fill("old", 3)
		trio.stop()
		for _, other := range others {
			disk := other.onFaultyDisk()
			other.use(disk)
			other.versionDir().check(vfs.WriteFile(disk.Dir(other.logRoot()), "initialize", nil))
		}
		others.start()[0].fill("new", 3)
		disk := trio.disks[p].Settled()
		p.snapshotsOn(disk).dropFromState("history")
		p.use(disk)

		end := record(disk, &trio.acked, nil)
		peers{p}.start()
		crashes, want := end(), trio.agree()
		p.stop()
		expectSteps(t, crashes, [2]string{"rename", "pending.diverged-"}, [2]string{"rename", "partial.currentEpoch"})
		sweep(t, sample(outcomes(crashes), 12), func(c crash) error {
			err := p.rejoins(c.disk, want)
			if kept, _ := fs.Glob(c.disk.Dir(p.logRoot()), "version-2/diverged-*/log.100000001"); len(kept) == 0 {
				return errors.Join(err, errors.New("the old log is gone"))
			}
			return err
		})
	})
}
