package server_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

func (p *peer) use(disk *faultfs.Disk) {
	p.openDir = func(path string) vfs.Dir { return tappedDir{disk.Dir(path), p.tap} }
}

// faultyTrio is three voters on disks in memory.
type faultyTrio struct {
	peers
	disks map[*peer]*faultfs.Disk
	ledger
}

func newFaultyTrio(t *testing.T, layout settings) *faultyTrio {
	layout["preAllocSize"] = "4"
	trio := &faultyTrio{peers: newEnsemble(t, 3, 0, layout), disks: map[*peer]*faultfs.Disk{}}
	for _, p := range trio.peers {
		trio.disks[p] = p.onFaultyDisk()
		p.use(trio.disks[p])
	}
	return trio
}

// writeWithOnly writes while one of the others is down, so that p's disk must hold what is acknowledged.
func (trio *faultyTrio) writeWithOnly(p *peer) {
	_, followers := trio.roles()
	down := followers.without(p)[:1]
	down.stop()
	p.versionDir().check(trio.write(p.dial().Conn, 2))
	down.start()
}

// holdsItsPromises starts a member that has no peer to repair it, and then reads its disk.
// Only one that has been damaged may give that up, and then it must not vote.
func (p *peer) holdsItsPromises(c crash, isDamaged bool) error {
	p.use(c.disk)
	if err := p.tryStart(p.t.Context()); err != nil {
		return err
	}
	if err := p.Close(); err != nil {
		return err
	}
	dir, err := p.openStopped(c.disk.PowerCut(0))
	if err != nil {
		return err
	}
	defer dir.Close()
	loaded, err := dir.Load()
	if err != nil {
		return err
	}
	if givenUp := len(p.damagedCopies(c.disk)) > 0; givenUp != isDamaged {
		return fmt.Errorf("the disk was set aside: %t, want %t", givenUp, isDamaged)
	} else if isDamaged && dir.State().Trust == "recovering" {
		return nil
	}
	epochs, err := dir.LoadEpochs(loaded.Tree.Zxid())
	for i := range c.acked {
		path, data := entry(i)
		if node := loaded.Tree.Get(path); node == nil || string(node.Data) != data {
			return fmt.Errorf("%s is lost or wrong, with %d entries acknowledged", path, c.acked)
		} else if err == nil && epochs.Current < zxid.Epoch(node.Czxid) {
			return fmt.Errorf("its current epoch %d is behind %s, which it acknowledged", epochs.Current, path)
		}
	}
	return err
}

func (p *peer) damagedCopies(disk *faultfs.Disk) []string {
	names, _ := fs.Glob(disk.Dir(p.config.DataDir), "version-2/damaged-*")
	return names
}

// rejoins starts a member beside the others, and wants their tree from it.
func (p *peer) rejoins(disk *faultfs.Disk, want map[string]client.Node) error {
	ctx, cancel := context.WithTimeout(p.t.Context(), testkit.Patience)
	defer cancel()
	p.use(disk)
	err := p.tryStart(ctx)
	if err != nil {
		return err
	}
	if err = p.AwaitServing(ctx); err == nil {
		if diff := cmp.Diff(want, p.dial().tree()); diff != "" {
			err = fmt.Errorf("tree (-want +got):\n%s", diff)
		}
	}
	return errors.Join(err, p.Close())
}

func (trio *faultyTrio) sweep(p *peer, crashes []crash, isDamaged bool) {
	t, want, others := p.t, trio.agree(), trio.without(p)
	t.Helper()
	trio.stop()
	sweep(t, sample(outcomes(crashes), 11), func(c crash) error { return p.holdsItsPromises(c, isDamaged) })
	others.start()
	sweep(t, sample(outcomes(crashes), 2), func(c crash) error { return p.rejoins(c.disk, want) })
}

func TestCrashSweepOfEpochChangeTruncateAndSnapshotInstall(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout settings) {
		trio := newFaultyTrio(t, layout)
		ends := map[*peer]func() []crash{}
		for p, disk := range trio.disks {
			ends[p] = record(disk, &trio.acked, nil)
		}
		p, others := trio.start().roles()
		for _, other := range others {
			ends[other]()
		}
		trio.writeWithOnly(p)

		strand(p, others[0], others[1], create("/stranded", ""))
		others.start()[0].fill("later", 1)
		peers{p}.start()
		p.expectSyncedBy("TRUNC")
		trio.writeWithOnly(p)

		// The others lose their sync marks, so they no longer trust their logs for a DIFF.
		p.stop()
		others[0].fill("missed", 1)
		others.stop()
		for _, other := range others {
			other.logsOn(trio.disks[other]).remove("paddock.synced")
		}
		others.start()
		peers{p}.start()
		p.expectSyncedBy("SNAP")
		trio.writeWithOnly(p)

		crashes := ends[p]()
		expectSteps(t, crashes, [2]string{"rename", "partial.acceptedEpoch"}, [2]string{"rename", "partial.currentEpoch"})
		trio.sweep(p, crashes, false)
	})
}

func TestCrashSweepOfAMemberThatGivesUpADamagedDisk(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout settings) {
		trio := newFaultyTrio(t, layout)
		_, followers := trio.start().roles()
		p := followers[0]
		trio.writeWithOnly(p)
		p.stop()
		logs := p.logsOn(trio.disks[p])
		name := logs.logs()[0].Name
		logs.flip(name, logs.bounds(name)[1]+40)
		disk := trio.disks[p].Settled()
		p.use(disk)
		p.config.Settings["datadir.autocreate"] = "false"

		end := record(disk, &trio.acked, nil)
		peers{p}.start()
		crashes := end()
		expectSteps(t, crashes, [2]string{"rename", "log."}, [2]string{"rename", "pending.damaged-"}, [2]string{"rename", "partial.snapshot."})
		trio.sweep(p, crashes, true)
	})
}

func TestCrashSweepFindsAnEpochThatIsNotSynced(t *testing.T) {
	t.Parallel()
	p := newEnsemble(t, 1, 0, nil)[0]
	disk := p.onFaultyDisk()
	end := record(disk, new(atomic.Int64), func(s faultfs.Step) bool {
		return s.Op == faultfs.Sync && strings.HasSuffix(s.Path, "currentEpoch")
	})
	peers{p}.start().stop()
	crashes := end()
	err := firstFailure(outcomes(crashes[len(crashes)-1:]), func(c crash) error { return p.holdsItsPromises(c, false) })
	if err == nil || !strings.Contains(err.Error(), `currentEpoch holds ""`) {
		t.Errorf("got %v, want an empty currentEpoch", err)
	}
}
