//go:build torture && linux

package torture

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "the schedule's seed; 0 picks one")
	faultsFlag = flag.Int("faults", 1000, "end after this many faults")
	forFlag    = flag.Duration("for", 0, "end after this long instead")
	apacheFlag = flag.Int("apache", 0, "how many of the five servers are Apache's")

	durabilityFlag = flag.String("durability", "", "bucket.durability; by default, async for TestTorture and sync for TestWipes")
)

// run is one torture run.
type run struct {
	*cluster
	load    load
	digests digests

	began   time.Time
	journal *os.File // The schedule, as it was carried out.
	recent  []string // Its last rounds.
	counts  map[faultKind]int
	peaks   map[string]int // Of mntr's numbers.
	faults  int
	rounds  int
}

func TestTorture(t *testing.T) {
	if *apacheFlag < 0 || *apacheFlag >= serverCount {
		t.Fatalf("APACHE must be between 0 and %d", serverCount-1)
	}
	if *apacheFlag > 0 && *durabilityFlag == "sync" {
		t.Fatal("DURABILITY=sync needs five Paddocks: leave out APACHE")
	}
	seed := cmp.Or(*seedFlag, 1+rand.Uint64N(1e9))
	r := newRun(t, seed)
	rounds := newSchedule(seed, r.tick, r.isSync)
	for leader := r.recover(); !r.isOver() || !rounds.HasDealtEveryKind(); leader = r.recover() {
		r.play(rounds.Next(roles{Leader: leader.ID, Apache: r.apache}), leader)
	}
	if len(r.apache) == 0 {
		r.wantHoldsTried()
	}
	r.load.stop()
	r.bucket.calm()
	r.wantSameDigests()
	// The copy is known to be the ensemble's tree, and no election can interrupt its audit.
	final, restored := r.wantSameTrees()
	r.awaitReplicaTree(final)
	r.wantSoundBucket()
	r.load.audit(t, restored.Dial())
	r.wantTreeToOutliveObjects(final)
	if len(r.apache) == 0 {
		r.wantTreeToOutliveDisks()
	}
	r.wantReplicaProven()
	r.wantNoCrashLogged()
}

func newRun(t *testing.T, seed uint64) *run {
	r := &run{digests: digests{}, counts: map[faultKind]int{}, peaks: map[string]int{}, began: time.Now()}
	dir, err := os.MkdirTemp(filepath.Dir(rig.PaddockBinary(t)), fmt.Sprint("seed-", seed, "-"))
	if err == nil {
		r.journal, err = os.Create(filepath.Join(dir, "schedule.txt"))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("seed %d, with its logs in %s", seed, dir)
	t.Cleanup(func() { r.report(t, seed, dir) })

	var apache []int
	for _, i := range rand.New(rand.NewPCG(seed, 1)).Perm(serverCount)[:*apacheFlag] {
		apache = append(apache, i+1)
	}
	r.cluster = startCluster(t, dir, apache, durability())
	r.wantClocksToJump()
	r.settle()
	r.load, r.began = startLoad(t, r.Addrs(), r.tick), time.Now()
	r.watchReplica(r.load)
	r.backUpAll()
	return r
}

func durability() string { return cmp.Or(*durabilityFlag, "async") }

// wantClocksToJump makes sure that a jump reaches the time stamps of a Paddock leader.
func (r *run) wantClocksToJump() {
	if len(r.apache) > 0 {
		return
	}
	const offset = 48 * time.Hour
	for _, m := range r.Members {
		r.setClock(m, offset)
		defer r.setClock(m, 0)
	}
	r.until("a write", func() error {
		return withSession(r.t.Context(), r.settle().Addr, func(conn *client.Conn) error {
			reply, err := do(conn, proto.Request{Op: proto.OpSetData, Path: "/", Version: proto.AnyVersion})
			if stamp := time.UnixMilli(reply.Stat.Mtime); err == nil && time.Until(stamp) < offset/2 {
				r.t.Fatalf("with the clocks %v ahead, a write is stamped %v", offset, stamp)
			}
			return err
		})
	})
}

func (r *run) isOver() bool {
	if *forFlag > 0 {
		return time.Since(r.began) >= *forFlag
	}
	return r.faults >= *faultsFlag
}

func (r *run) play(round faultRound, leader *rig.Member) {
	r.rounds++
	r.backUp(r.Members[r.rounds%serverCount])
	if round.has(faultKind.isRival) { // An owner that an earlier round has silenced could rightly be replaced.
		r.bucket.calm()
		r.until("a heartbeat", r.bucket.heartbeats())
	}
	text := fmt.Appendf(nil, "%s %s leads\n", time.Now().Format("15:04:05.000"), leader)
	for _, f := range round {
		text = fmt.Appendf(text, "\t%s\n", f)
	}
	_, err := r.journal.Write(text)
	r.must(err)
	r.recent = append(r.recent[max(len(r.recent)-4, 0):], string(text))

	if round.has(faultKind.isJudged) && len(r.apache) == 0 {
		r.wantGreedHarmless(round)
	} else {
		r.carryOut(round)
	}
	if r.isSync && round.has(faultKind.takesDisk) {
		r.backUpAll()
	}
	if round.has(faultKind.isVanishing) {
		r.awaitRestorableTip()
	}
	for _, f := range round {
		if (f.Kind == faultRemove || f.Kind == faultDemote) && !r.reconfigurer.changed {
			continue // The other faults kept it from being made.
		}
		r.counts[f.Kind]++
		if r.faults++; r.faults%100 == 0 {
			r.t.Logf("%d faults in %v", r.faults, time.Since(r.began).Round(time.Second))
		}
	}
}

// recover waits until every client goes on, every server serves and the replica has the round's writes, and returns the leader.
func (r *run) recover() *rig.Member {
	written := r.replica.witness.version()
	r.load.await()
	if len(r.apache) == 0 {
		_ = r.compareDigests(r.digests, 0) // Under writes, the servers need not have come equally far.
		r.countHolds()
	}
	r.awaitReplica(written, r.digests)
	return r.settle()
}

func (r *run) report(t *testing.T, seed uint64, dir string) {
	var table []byte
	for _, kind := range faultKinds {
		table = fmt.Appendf(table, "\n%6d  %s", r.counts[kind], kind)
		if requests := r.bucket.harmedRequests(kind); requests > 0 {
			table = fmt.Appendf(table, " (%d requests)", requests)
		}
	}
	t.Logf("%d faults in %v:%s", r.faults, time.Since(r.began).Round(time.Second), table)
	r.journal.Close()
	if t.Failed() {
		t.Logf("the last rounds were:\n%sThe whole schedule, the servers' logs and their disks are in %s\n"+
			"To repeat the schedule: make torture SEED=%d APACHE=%d APACHE_RELEASE=%s DURABILITY=%s",
			strings.Join(r.recent, ""), dir, seed, *apacheFlag, rig.DefaultApache(), durability())
	} else if err := os.RemoveAll(dir); err != nil {
		t.Error(err)
	}
}
