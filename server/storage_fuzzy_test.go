package server_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/snapshot"
)

// Apache began this snapshot at 0x2355, and finished it at 0x246a.
const (
	fuzzyName       = "snapshot.2355"
	fuzzyLog        = "log.234b"
	trustFuzzy      = "snapshot.trust.fuzzy=true"
	digestBlockSize = 33
)

func fuzzySnapshot(t *testing.T) []byte {
	return apacheMachine(t, "fuzzy").versionDir().read(fuzzyName)
}

func TestFuzzySnapshotWithoutItsLogIsServedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm func(versionDir)
		told string
	}{
		"no log": {func(d versionDir) { d.remove("log.*") }, "up to 0x246a, and the log ends at 0x2355"},
		"log one short": {func(d versionDir) {
			d.cut(fuzzyLog, d.bounds(fuzzyLog)[0x246a-0x234b])
			for _, log := range d.logs() {
				if log.FirstZxid > 0x234b {
					d.remove(log.Name)
				}
			}
		}, "up to 0x246a, and the log ends at 0x2469"},
		"no trailer, as before Apache 3.6": {func(d versionDir) {
			d.remove("log.*")
			d.cut(fuzzyName, len(d.read(fuzzyName))-digestBlockSize)
		}, "and the log ends at 0x2355"},
		"named for its end": {func(d versionDir) {
			d.remove("log.*")
			d.check(d.Rename(fuzzyName, "snapshot.246a"))
		}, "do not match its own digest"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := apacheMachine(t, "fuzzy")
			c.harm(m.versionDir())
			m.refusesUntouched(m.versionDir().Path("snapshot.2"), c.told, trustFuzzy)

			m.config.Settings["snapshot.trust.fuzzy"] = "true"
			s := m.start().dial()
			want := s.tree()
			next := s.do(proto.Request{Op: proto.OpCloseSession}).Zxid
			for path, node := range want {
				if node.Stat.Mzxid >= next-1 {
					t.Fatalf("%s has a zxid that was issued again", path)
				}
			}
			m.stop()
			delete(m.config.Settings, "snapshot.trust.fuzzy")
			m.startsWithTree(want)
		})
	}
}

func TestMemberWithAFuzzySnapshotRecoversFromTheOthers(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, settings{"snapshot.trust.fuzzy": "true"}).start()
	p, want := all[0], all[0].fill("written", 2)
	p.stop()
	p.versionDir().remove("*")
	p.versionDir().write(fuzzyName, fuzzySnapshot(t))
	peers{p}.start()
	all.serve(want)
	p.awaitLog("paddock recover --config FILE -D" + trustFuzzy)
	if _, kept := keptAside(t, p.config.DataDir)[fuzzyName]; !kept {
		t.Error("the snapshot was not kept")
	}
}

func TestRecoverForksAFuzzySnapshotOnlyOnRequest(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, settings{"skipACL": "yes"})
	p, declined := all[0], errors.New("declined")
	p.versionDir().write(fuzzyName, fuzzySnapshot(t))
	decline := func() error {
		return server.Recover(t.Context(), p.config, func(server.RecoveryPlan) error { return declined })
	}
	// A plan that is declined leaves the snapshot as untrusted as it was.
	for _, word := range []string{"false", "true", "false"} {
		p.config.Settings["snapshot.trust.fuzzy"] = word
		if err := decline(); errors.Is(err, declined) != (word == "true") || word == "false" && !strings.Contains(err.Error(), trustFuzzy) {
			t.Fatalf("with the word %s: %v", word, err)
		}
	}
	p.config.Settings["snapshot.trust.fuzzy"] = "true"
	if plan := p.recover(); plan.DiskZxid != 0x246a {
		t.Errorf("the fork is at %#x", plan.DiskZxid)
	}
	delete(p.config.Settings, "snapshot.trust.fuzzy")
	if tree := all.start().agree(); len(tree) < 50 {
		t.Errorf("the ensemble has only %d znodes", len(tree))
	}
}

func TestRepairMustReachTheEndOfAFuzzySnapshot(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(nil).start()
	d := m.versionDir()
	want, shipped := m.fill("shipped", 3), int64(m.zxid())
	m.stop()
	// This leaves what Apache would: a snapshot that is named for a zxid before its last write, and no mark.
	makeFuzzy := func() {
		dir, err := m.openStoppedOn(vfs.OS)
		d.check(err)
		loaded, err := dir.Load()
		d.check(errors.Join(err, dir.Close()))
		d.dropFromState("floor")
		var file bytes.Buffer
		d.check(tree.WriteSnapshot(&file, snapshot.Plain, loaded.Tree.Freeze(), true))
		d.remove("log.*", "snapshot.*", "paddock.synced")
		d.write(snapshot.Name(shipped-1, snapshot.Plain), file.Bytes())
		d.write("log.1", nil)
	}
	makeFuzzy()
	m.startsWithTree(want)
	m.awaitLog("repaired the local data from the bucket")

	m.withoutBucket().start().fill("unshipped", 1)
	m.stop()
	makeFuzzy()
	m.shipTo(b).refusesUntouched("a snapshot shows transactions up to", trustFuzzy)
}

func TestFuzzySnapshotInABucketIsRestoredOnlyOnRequest(t *testing.T) {
	t.Parallel()
	b, file := newTestBucket(t), fuzzySnapshot(t)
	b.check(b.open().Create(t.Context(), bucket.Timeline{Identity: bucket.NewIdentity(), Origin: bucket.Operator},
		bucket.Snapshot{Zxid: 0x2355, Write: func(w io.Writer) error {
			_, err := w.Write(file)
			return err
		}}, bucket.ForkOptions{}))
	b.machine(nil).refuses(tree.ErrFuzzy, "paddock restore", trustFuzzy)

	m := newMachine(t, nil)
	job := restore.Job{
		From: b.open(), To: restore.Directory{Path: m.config.DataDir, WithDigest: true, Disk: vfs.OS},
		Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.New(slog.DiscardHandler)},
	}
	wantBucketError(t, job.Run(t.Context()), tree.ErrFuzzy, trustFuzzy)
	job.TrustFuzzy = true
	b.check(job.Run(t.Context()))
	m.start().stop()
}

func TestLogOfAnotherHistoryIsNotReplayedOverASnapshot(t *testing.T) {
	t.Parallel()
	var dirs []versionDir
	var m *machine
	for _, name := range []string{"/ours", "/theirs"} {
		m = newMachine(t, nil)
		for _, path := range []string{name, "/later"} { // A log each.
			m.start().dial().do(create(path, ""))
			m.stop()
			if path == name {
				m.versionDir().remove("paddock.json") // The next start writes a snapshot.
			}
		}
		dirs = append(dirs, m.versionDir())
	}
	dirs[1].write("snapshot.2", dirs[0].read("snapshot.2"))
	m.refusesUntouched("log.3 does not go with", "digest.enabled=false")
	m.config.Settings["digest.enabled"] = "false"
	s := m.start().dial()
	s.do(getData("/ours"))
	s.do(getData("/later"))
}
