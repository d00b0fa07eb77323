package server_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore"
)

const fromBucket = "a DIFF begins in the bucket"

// ballast makes a snapshot larger than what a test's member misses.
var ballast = create("/ballast", strings.Repeat("x", 100_000))

// lagRig is a trio whose stopped follower lacks what only the bucket still has.
type lagRig struct {
	bucket                testBucket
	leader, other, behind *peer
	spools                *spoolTap
	isSpoolBroken         atomic.Bool
}

// newLagRig has the follower miss some writes, and those that it is given.
func newLagRig(t *testing.T, extra settings, missed ...proto.Request) *lagRig {
	r := &lagRig{bucket: newTestBucket(t)}
	r.spools = &spoolTap{beforeRead: func() error {
		if r.isSpoolBroken.Load() {
			return errTapped
		}
		return nil
	}}
	all := newEnsemble(t, 3, 0, settings{"snapCount": "4", "forceSync": "no"}).shipTo(r.bucket)
	for _, p := range all {
		maps.Copy(p.config.Settings, extra)
	}
	_, followers := all.start().roles()
	r.behind = followers[0]
	r.behind.dial().do(ballast)
	r.behind.stop()
	rest := all.without(r.behind)
	s := rest[0].dial()
	for _, write := range missed {
		s.do(write)
	}
	for range 2 { // The second round's logs began after the follower had left.
		for _, p := range rest {
			p.fillUntilPurged(filepath.Base(newest(p.files("log.*"))))
		}
	}
	rest.stop() // Their memory goes back further than their files.
	for _, p := range rest {
		p.tapSpools(r.spools)
	}
	r.leader, followers = rest.start().roles()
	r.other = followers[0]
	rest.awaitShipper(r.leader)
	r.leader.awaitShipped()
	return r
}

// newest returns the file with the highest zxid, of some that are in one epoch.
func newest(files []string) (found string) {
	for _, file := range files {
		if len(file) > len(found) || len(file) == len(found) && file > found {
			found = file
		}
	}
	return found
}

// rejoin checks how the follower catches up, and that the leader says why.
func (r *lagRig) rejoin(mode, logged string) {
	r.leader.t.Helper()
	peers{r.behind}.start()
	r.expectRejoined(mode, logged)
}

func (r *lagRig) expectRejoined(mode, logged string) {
	r.leader.t.Helper()
	r.behind.expectSyncedBy(mode)
	r.leader.awaitLog(logged)
	peers{r.leader, r.behind}.agree()
	r.spools.awaitAllClosed(r.leader.t)
}

func TestFollowerCatchesUpFromTheBucketPastPurgedLogs(t *testing.T) {
	key, _ := newAgeKey(t)
	for name, extra := range map[string]settings{"plain": nil, "encrypted": {ageKey: key}, "under sync": {"bucket.durability": "sync"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLagRig(t, extra)
			r.rejoin("DIFF", fromBucket)
			if n := strings.Count(r.leader.log.String(), fromBucket); n != 1 {
				t.Errorf("it took %d DIFFs, so the first did not show the shared transaction", n)
			}
		})
	}
}

func TestMemberCatchesUpFromTheBucketAfterEveryOtherWasRebuilt(t *testing.T) {
	for _, source := range []string{"the bucket", "a snapshot"} {
		t.Run("from "+source, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all := newEnsemble(t, 3, 1, settings{"forceSync": "no"}).shipTo(b).start()
			voters, behind := all[:3], all[3]
			behind.dial().do(ballast)
			behind.stop()
			for _, p := range voters {
				p.stop()
				leader, _ := voters.without(p).roles()
				leader.fill("missed-"+p.config.Settings["myid"], 3)
				leader.awaitShipped()
				if source == "a snapshot" {
					p.link.inject(onBucketCall("get", "/snapshots/", bucketDown))
				}
				peers{p}.wipe().start()
				p.link.inject(nil)
			}
			leader, _ := voters.roles()
			leader.fill("last", 1)
			leader.awaitShipped()
			peers{behind}.start()
			behind.expectSyncedBy("DIFF")
			leader.awaitLog(fromBucket)
			all.agree()
		})
	}
}

func TestFollowerGetsASnapshotIfTheBucketIsInDoubt(t *testing.T) {
	key, _ := newAgeKey(t)
	wrongKey, _ := newAgeKey(t)
	for reason, spoil := range map[string]func(*lagRig){
		"lacks some of the transactions":  func(r *lagRig) { r.leader.link.inject(onBucketCall("get", "/logs/", bucketLoses)) },
		errBucketDown.Error():             func(r *lagRig) { r.leader.link.inject(onBucketCall("get", "/logs/", bucketDown)) },
		"key":                             func(r *lagRig) { r.bucket.check(os.Rename(wrongKey, key)) },
		"the last DIFF from it broke off": func(r *lagRig) { r.isSpoolBroken.Store(true) },
		"cannot upload": func(r *lagRig) {
			r.leader.link.inject(onBucketCall("put", "/logs/", func(bucketCall) error { return errors.New("cannot upload") }))
			r.leader.fill("unshipped", 1)
			r.leader.awaitMetric("zk_bucket_state", "failing")
		},
		"another server may still own it": func(r *lagRig) {
			r.restartWithClaim(`"intervalMs":\d+,"sealed":\w+(.*"instance":")`, `"intervalMs":3600000,"sealed":false${1}another`)
			r.leader.awaitLog("not shipping yet")
		},
		bucket.ErrAlarm.Error(): func(r *lagRig) {
			undo := r.restartWithClaim(`"cluster":"`, `"cluster":"another`)
			r.leader.awaitMetric("zk_bucket_state", "alarm")
			undo() // The alarm outlasts its cause.
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			extra := settings{"bucket.drainTimeout": "100ms"}
			if reason == "key" {
				extra[ageKey] = key
			}
			r := newLagRig(t, extra)
			spoil(r)
			r.rejoin("SNAP", "the bucket is no help")
			if said := regexp.MustCompile("the bucket is no help: .*").FindString(r.leader.log.String()); !strings.Contains(said, reason) {
				t.Errorf("the leader says %q", said)
			}
			r.leader.link.inject(nil)
			for _, p := range (peers{r.behind, r.other, r.leader}) {
				_ = p.Close() // It may be unable to ship.
			}
		})
	}
}

// restartWithClaim edits the bucket's claim while no member runs.
func (r *lagRig) restartWithClaim(pattern, with string) (undo func()) {
	rest := peers{r.leader, r.other}
	rest.stop()
	key := r.bucket.claimKey()
	claim := r.bucket.read(key)
	r.bucket.write(key, regexp.MustCompile(pattern).ReplaceAllString(claim, with))
	leader, followers := rest.start().roles()
	r.leader, r.other = leader, followers[0]
	return func() { r.bucket.write(key, claim) }
}

func bucketLoses(bucketCall) error { return objectstore.ErrNotFound }

func TestFollowerGetsASnapshotIfThatIsLessThanTheBucketsDiff(t *testing.T) {
	t.Parallel()
	rewrite := setData(ballast.Path, string(ballast.Data))
	newLagRig(t, nil, rewrite, rewrite).rejoin("SNAP", "the bucket is no help: a snapshot costs less")
}

// hangBucket makes the leader's reads of segments hang. It returns once the follower has started, and one of them waits.
func (r *lagRig) hangBucket() {
	waits := make(chan struct{})
	announce := sync.OnceFunc(func() { close(waits) })
	r.leader.link.inject(onBucketCall("get", "/logs/", func(c bucketCall) error {
		announce()
		<-c.Done()
		return c.Err()
	}))
	r.behind.start()
	select {
	case <-waits:
	case <-time.After(testkit.Patience):
		r.leader.t.Fatal("the leader has not asked the bucket")
	}
}

func TestFollowerJoinsAtItsFirstTryThoughTheBucketHangs(t *testing.T) {
	t.Parallel()
	r := newLagRig(t, settings{"initLimit": "160"})
	r.hangBucket()
	peers{r.behind}.awaitServing()
	r.expectRejoined("SNAP", "it took more than a quarter of initLimit")
	if log := r.leader.log.String(); strings.Contains(log, "it did not sync") {
		t.Errorf("the leader has dropped it:\n%s", log)
	}
}

func TestLeaderServesAndStopsWhileADiffWaitsForTheBucket(t *testing.T) {
	t.Parallel()
	r := newLagRig(t, settings{"initLimit": "100000"})
	r.hangBucket()
	r.leader.serves(r.other.fill("meanwhile", 3))
	r.leader.stop()
	r.spools.awaitAllClosed(t)
}
