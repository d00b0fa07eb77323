package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// holds checks that a stopped ensemble's bucket has one unbroken history, which gives want.
func (b testBucket) holds(want map[string]client.Node) {
	b.t.Helper()
	if status := b.status(); !status.Complete || len(status.Restorable) != 1 || status.Timeline.Timeline != 1 {
		b.t.Fatalf("the history is broken: %+v", status)
	}
	b.operatorRestores()
	b.restores(want)
}

func (ps peers) awaitShipper(want *peer) {
	want.t.Helper()
	want.awaitMetric("zk_bucket_state", "shipping")
	for _, p := range ps.without(want) {
		if p.config.Bucket != nil {
			p.awaitMetric("zk_bucket_state", "standby")
		}
	}
}

func TestShipperChangesWithTheLeaderAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, settings{"snapCount": "20", "bucket.minSnapshotInterval": "1ms"}).shipTo(bucket).start()
	for round := range 4 {
		leader, followers := all.roles()
		all.awaitShipper(leader)
		leader.fillSegments(fmt.Sprint("shipped-", round), 2)
		leader.link.inject(bucketDown)
		followers[0].fill(fmt.Sprint("round-", round), 15)
		leader.crash()
		followers.roles()
		peers{leader}.start()
	}
	want := all.agree()
	leader, followers := all.roles()
	leader.awaitShipped()
	followers[0].awaitBucketAt(leader.zxid)
	if voters := bucket.status().Timeline.Voters; !slices.Equal(voters, []int64{1, 2, 3}) {
		t.Errorf("the timeline's voters are %v", voters)
	}
	all.stop()
	bucket.holds(want)
}

func TestLowestMemberWithABucketShipsForALeaderWithout(t *testing.T) {
	t.Parallel()
	shared, all := newTestBucket(t), newEnsemble(t, 1, 2, nil)
	leader, first, second := all[0], all[1], all[2]
	all[1:].shipTo(shared)
	all.start().awaitShipper(first)
	leader.fill("first", 5)
	first.stop()
	want := leader.fill("second", 5)
	peers{second}.awaitShipper(second)
	second.serves(want)
	second.awaitShipped()

	named, err := bucket.ParseIdentity(leader.dial().do(getData("/zookeeper/paddock")).Data)
	if diff := cmp.Diff(shared.status().Timeline.Identity, named); err != nil || diff != "" {
		t.Errorf("identity (-bucket +tree): %v\n%s", err, diff)
	}
	all.stop()
	shared.holds(want)
}

func TestWriteThatOnlyTheOldLeaderLoggedIsNeverShipped(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, nil).shipTo(bucket).start()
	old, followers := all.roles()
	all.awaitShipper(old)
	want := old.fill("committed", 5)
	strand(old, followers[0], followers[1], create("/stranded", ""))
	followers.start()
	peers{old}.start()
	leader, _ := all.roles()
	old.serves(want)
	leader.serves(want)
	leader.awaitShipped()
	all.stop()
	bucket.holds(want)
}

func TestHeartbeatIsSealedWhenAllAreSignalledTogether(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, drainsToStop).shipTo(bucket).start()
	leader, _ := all.roles()
	all.awaitShipper(leader)
	want := leader.fill("last", 3)
	var stopping errgroup.Group
	for _, p := range all {
		stopping.Go(p.Close)
	}
	bucket.check(stopping.Wait())
	if beat := bucket.status().Heartbeat; !beat.Sealed {
		t.Errorf("got %+v, want a seal", beat)
	}
	bucket.holds(want)
}

func TestHeartbeatIsSealedWhenAllStopAtOnce(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, nil).shipTo(bucket).start()
	leader, followers := all.roles()
	all.awaitShipper(leader)
	s, othersGone, stopped := leader.dial(), make(chan struct{}), make(chan error)
	leader.link.inject(func(c bucketCall) error {
		<-othersGone
		return c.do()
	})
	for _, p := range followers {
		p.link.divert() // Either may lead for a moment, and the seal must not be its.
	}
	go func() { stopped <- leader.Close() }()
	s.expectHangUp() // It has left a quorum behind.
	followers.stop()
	close(othersGone)
	bucket.check(<-stopped)
	if beat := bucket.status().Heartbeat; !beat.Sealed {
		t.Errorf("got %+v, want a seal", beat)
	}
}

func TestHeartbeatIsSealedOnlyWhenNoQuorumGoesOn(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, drainsToStop).shipTo(bucket).start()
	first, rest := all.roles()
	all.awaitShipper(first)
	first.stop()
	if bucket.status().Heartbeat.Sealed {
		t.Fatal("a leader that left a quorum behind sealed the heartbeat")
	}
	last, _ := rest.roles()
	rest.awaitShipper(last)
	last.fill("last", 3)
	tip := last.zxid()
	last.stop()
	if beat := bucket.status().Heartbeat; !beat.Sealed || beat.Zxid != tip {
		t.Errorf("got %+v, want a seal at %s", beat, tip)
	}
}
