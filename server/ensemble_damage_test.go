package server_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// keptAside returns the files of the newest damaged copy in a root.
func keptAside(t *testing.T, root string) map[string][]byte {
	t.Helper()
	copies, _ := filepath.Glob(filepath.Join(root, "version-2/damaged-*"))
	if len(copies) == 0 {
		t.Fatalf("%s has no damaged copy", root)
	}
	return versionDir{vfs.OS(slices.Max(copies)), t}.contents()
}

func TestMemberWithADamagedDiskKeepsItAndRejoins(t *testing.T) {
	t.Parallel()
	trio := newFaultyTrio(t, settings{"dataLogDir": "/logs", "snapshot.trust.empty": "true"})
	_, followers := trio.start().roles()
	p := followers[0]
	for range 3 { // A log each.
		trio.writeWithOnly(p)
		p.stop()
		peers{p}.start()
	}
	want := trio.agree()
	p.stop()
	for name, c := range map[string]struct {
		harm func(data, logs versionDir)
		told string
	}{
		"bad record": {func(_, logs versionDir) {
			name := logs.logs()[0].Name
			logs.flip(name, logs.bounds(name)[1]+40)
		}, "bad checksum at byte"},
		"missing log":   {func(_, logs versionDir) { logs.remove(logs.logs()[1].Name) }, "are missing"},
		"emptied log":   {func(_, logs versionDir) { logs.cut(logs.logs()[1].Name, 0) }, "the header is cut short"},
		"lost logs":     {func(_, logs versionDir) { logs.remove("*") }, "has lost its logs"},
		"lost dataDir":  {func(data, _ versionDir) { data.remove("*") }, "paddock.json is missing"},
		"bad state":     {func(data, _ versionDir) { data.cut("paddock.json", 5) }, "paddock.json: unexpected end"},
		"empty epoch":   {func(data, _ versionDir) { data.cut("currentEpoch", 0) }, "currentEpoch holds"},
		"missing epoch": {func(data, _ versionDir) { data.remove("acceptedEpoch") }, "acceptedEpoch is missing"},
		"no snapshot and no first log": {func(data, logs versionDir) {
			data.remove("snapshot.*")
			logs.remove(logs.logs()[0].Name)
		}, "between 0x0 and"},
		"current epoch behind the log": {func(data, _ versionDir) { data.write("currentEpoch", []byte("0")) }, "currentEpoch holds"},
		"accepted epoch behind it":     {func(data, _ versionDir) { data.write("acceptedEpoch", []byte("0")) }, "acceptedEpoch holds"},
		"current epoch ahead":          {func(data, _ versionDir) { data.write("currentEpoch", []byte("99")) }, "behind the 99"},
	} {
		disk, logged := trio.disks[p].Settled(), len(p.log.String())
		data, logs := p.snapshotsOn(disk), p.logsOn(disk)
		c.harm(data, logs)
		before := map[string]map[string][]byte{p.config.DataDir: data.contents(), p.logRoot(): logs.contents()}
		if err := p.rejoins(disk, want); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if log := p.log.String()[logged:]; !strings.Contains(log, c.told) {
			t.Fatalf("%s: the log does not say %q", name, c.told)
		}
		for root, files := range before {
			kept := versionDir{disk.Dir(filepath.Join(root, p.damagedCopies(disk)[0])), t}
			if diff := cmp.Diff(files, kept.contents()); diff != "" {
				t.Errorf("%s: the files that were kept in %s (-want +got):\n%s", name, root, diff)
			}
		}
	}
}

func TestDamagedMemberAndALaggingOneNeverServeWithoutAWrite(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*peer){
		"bad record":                   func(p *peer) { p.spoilLog("data of new-1.") },
		"current epoch behind the log": func(p *peer) { p.writeEpoch("currentEpoch", "0") },
		"accepted epoch behind it":     func(p *peer) { p.writeEpoch("acceptedEpoch", "0") },
		"empty epoch":                  func(p *peer) { p.writeEpoch("currentEpoch", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			leader, damaged, lagging := startTrio(t, nil)
			lagging.fill("old", 1)
			lagging.stop()
			want := damaged.fill("new", 3)
			peers{leader, damaged}.stop()

			harm(damaged)
			files := damaged.versionDir().contents()
			damaged.versionDir().check(os.WriteFile(filepath.Join(damaged.config.DataDir, "initialize"), nil, 0o600))
			peers{damaged, lagging}.launch().waitFor("out of reach.*paddock recover")
			peers{leader}.start()
			peers{leader, damaged, lagging}.serve(want)
			if diff := cmp.Diff(files, keptAside(t, damaged.config.DataDir)); diff != "" {
				t.Errorf("the files that were kept (-want +got):\n%s", diff)
			}
		})
	}
}

func TestMemberRepairsFromTheBucketAndGivesUpItsDiskOnlyIfThatIsDown(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, nil).shipTo(newTestBucket(t)).start()
	leader, followers := all.roles()
	for i, fault := range []bucketFault{nil, bucketDown} {
		p := followers[i]
		want := p.fill(p.config.Settings["myid"], 3)
		leader.serves(want)
		leader.awaitShipped()
		testkit.Await(t, "the disk to name its timeline", func() error {
			if !strings.Contains(string(p.versionDir().read("paddock.json")), "identity") {
				return errors.New("it does not")
			}
			return nil
		})
		p.stop()
		p.spoilLog("data of " + p.config.Settings["myid"] + "-1.")
		p.link.inject(fault)
		peers{p}.start()
		p.link.inject(nil)
		all.serve(want)
	}
	// A bucket that is slow to answer counts as down.
	if log := followers[0].log.String(); !strings.Contains(log, "repaired the local data") && !strings.Contains(log, "deadline exceeded") {
		t.Error("a member did not repair its disk from the bucket")
	}
	keptAside(t, followers[1].config.DataDir)
}

func TestMemberThatCannotWindBackTakesASnapshot(t *testing.T) {
	t.Parallel()
	old, a, b := startTrio(t, nil)
	strand(old, a, b, create("/stranded", ""))
	d := old.versionDir()
	d.remove("paddock.synced")
	older := d.names("snapshot.*")
	old.start().stop() // Its new snapshot holds the write that only it logged.
	d.remove(older...)
	want := peers{a, b}.start()[0].fill("later", 1)

	peers{old}.start()
	old.expectSyncedBy("SNAP")
	old.serves(want)
}

// No quorum could ever sync it, so an empty disk would only hide the damaged one.
func TestDamagedMemberThatEveryQuorumNeedsRefuses(t *testing.T) {
	t.Parallel()
	pair := newEnsemble(t, 2, 0, nil).start()
	p := pair[0]
	p.fill("kept", 3)
	pair.stop()
	path := p.spoilLog("data of kept-1.")
	p.refusesUntouched(path, "at byte", "put the damaged or missing file back")
	if err := p.tryStart(t.Context()); !errors.Is(err, storage.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
