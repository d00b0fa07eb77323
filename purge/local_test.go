package purge

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// fileBody is 10 bytes long, and ends as a finished snapshot does.
const fileBody = "12345\x00\x00\x00\x01/"

type memoryDir struct {
	fstest.MapFS
	stuck string // Cannot be removed.
}

func (d memoryDir) Remove(name string) error {
	if name == d.stuck {
		return fs.ErrPermission
	}
	delete(d.MapFS, name)
	return nil
}

// dirOf makes the named files. One whose name ends in "!" is torn.
func dirOf(names string) memoryDir {
	dir := memoryDir{MapFS: fstest.MapFS{}}
	for name := range strings.FieldsSeq(names) {
		name, torn := strings.CutSuffix(name, "!")
		dir.MapFS[name] = (&fstest.MapFile{Data: []byte(fileBody)})
		if torn {
			dir.MapFS[name].Data = []byte(fileBody[:7])
		}
	}
	return dir
}

const (
	fiveSnapshots = "snapshot.0 snapshot.25 snapshot.45 snapshot.55 snapshot.65 "
	sevenLogs     = "log.1 log.10 log.20 log.30 log.40 log.50 log.60 "
)

func TestPlans(t *testing.T) {
	old, list := []string{"snapshot.0", "snapshot.25"}, strings.Fields
	for name, test := range map[string]struct {
		policy    Policy
		snapshots string
		want      Plan
	}{
		"three at least": {Policy{Snapshots: 1}, fiveSnapshots, Plan{Snapshots: old, Logs: list("log.1 log.10 log.20 log.30")}},
		"four":           {Policy{Snapshots: 4}, fiveSnapshots, Plan{Snapshots: old[:1], Logs: list("log.1 log.10")}},
		"too few":        {Policy{}, "snapshot.15 snapshot.65", Plan{Logs: list("log.1")}},
		"none finished":  {Policy{}, "snapshot.65!", Plan{}},
		"torn ones do not count": {
			Policy{}, "snapshot.0! snapshot.25 snapshot.45! snapshot.55 snapshot.65", Plan{Snapshots: old[:1], Logs: list("log.1 log.10")},
		},
		"one zxid counts once": {Policy{}, "snapshot.0 snapshot.65 snapshot.65.gz snapshot.65.snappy", Plan{}},
		"all shipped": {
			Policy{Hold: &Hold{From: 0x66}}, fiveSnapshots, Plan{Snapshots: old, Logs: list("log.1 log.10 log.20 log.30")},
		},
		"backlog just fits": {
			Policy{Hold: &Hold{From: 0x1f, MaxBytes: 30}}, fiveSnapshots, Plan{Snapshots: old, Logs: list("log.1"), Held: 3},
		},
		"backlog over its cap": {
			Policy{Hold: &Hold{From: 0x1f, MaxBytes: 29}}, fiveSnapshots, Plan{Snapshots: old, Logs: list("log.1 log.10"), Held: 2, Unshipped: 1},
		},
		"no room for a backlog": {
			Policy{Hold: &Hold{}}, fiveSnapshots, Plan{Snapshots: old, Logs: list("log.1 log.10 log.20 log.30"), Unshipped: 4},
		},
	} {
		dir := dirOf(test.snapshots + " " + sevenLogs + "log.1.bak myid")
		before, _ := fs.Glob(dir, "*")
		got, err := test.policy.Run(dir, dir)
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
		after, _ := fs.Glob(dir, "*")
		if all := slices.Sorted(slices.Values(slices.Concat(after, got.Snapshots, got.Logs))); !slices.Equal(all, before) {
			t.Errorf("%s: planned %+v, but left %q", name, got, after)
		}
	}
}

func TestNoLogThatASnapshotOrTheBucketNeedsIsDeleted(t *testing.T) {
	const lastZxid = 40
	random, deleted := rand.New(rand.NewPCG(1, 0)), 0
	for range 500 {
		var snapshotNames, logNames []string
		logOf := map[int64]string{}
		for zxid := int64(1); zxid <= lastZxid; zxid++ {
			if zxid == 1 || random.IntN(4) == 0 {
				logNames = append(logNames, wal.Name(zxid))
			}
			if random.IntN(6) == 0 {
				snapshotNames = append(snapshotNames, snapshot.Name(zxid, snapshot.Plain))
			}
			logOf[zxid] = logNames[len(logNames)-1]
		}
		snapshots, logs := dirOf("snapshot.0 "+strings.Join(snapshotNames, " ")), dirOf(strings.Join(logNames, " "))
		hold := Hold{From: random.Int64N(lastZxid), MaxBytes: random.Int64N(80)}
		policy := Policy{Snapshots: random.IntN(6), Hold: &hold}
		plan, err := policy.Run(snapshots, logs)
		kept, _ := snapshot.List(snapshots)
		if err != nil || len(kept) != min(max(policy.Snapshots, 3), 1+len(snapshotNames)) {
			t.Fatalf("%+v kept %v: %v", policy, kept, err)
		}
		lost := map[string]bool{}
		for zxid, name := range logOf {
			if logs.MapFS[name] == nil && zxid > kept[0].Zxid {
				t.Fatalf("%s is gone, and %s needs it", name, kept[0].Name)
			}
			if logs.MapFS[name] == nil && zxid >= hold.From {
				lost[name] = true
			}
		}
		held, size := int64(plan.Held*len(fileBody)), int64(len(fileBody))
		if len(lost) != plan.Unshipped || held > hold.MaxBytes || len(lost) > 0 && held+size <= hold.MaxBytes {
			t.Fatalf("%+v lost %v by %+v", hold, lost, plan)
		}
		deleted += len(plan.Logs)
	}
	if deleted == 0 {
		t.Error("no log was ever deleted")
	}
}

func TestASnapshotThatCannotBeRemovedKeepsItsLogs(t *testing.T) {
	snapshots, logs := dirOf(fiveSnapshots), dirOf(sevenLogs)
	snapshots.stuck = "snapshot.25"
	if _, err := (Policy{}).Run(snapshots, logs); !errors.Is(err, fs.ErrPermission) || len(logs.MapFS) != 7 {
		t.Errorf("%v, with %d logs left", err, len(logs.MapFS))
	}
}
