package server_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
)

// These tests purge the log at the bucket's tip, so only the terms can show whose that is.

var shortBacklog = settings{"snapCount": "4", "bucket.maxBacklog": "1"}

// writePastBacklog writes until the members have deleted every log that they have now.
func (ps peers) writePastBacklog() {
	ps[0].t.Helper()
	ps[0].fill(fmt.Sprint("backlog", ps[0].zxid()), 10)
	for _, p := range ps {
		logs := p.files("log.*")
		p.fillUntilPurged(filepath.Base(logs[len(logs)-1]))
	}
}

// newBackloggedCluster returns a standalone server or three members, and a way to start them.
func newBackloggedCluster(t *testing.T, b testBucket, size int) (ps peers, start func() (shipper *peer)) {
	if size == 1 {
		ps = peers{{shippingMachine: b.machine(shortBacklog)}}
		return ps, func() *peer { return ps.start()[0] }
	}
	ps = newEnsemble(t, size, 0, shortBacklog).shipTo(b)
	return ps, func() *peer {
		leader, _ := ps.start().roles()
		return leader
	}
}

func (ps peers) injectAll(fault bucketFault) {
	for _, p := range ps {
		p.link.inject(fault)
	}
}

// abandon stops members whose last writes may not have been shipped.
func (ps peers) abandon() {
	for _, p := range ps {
		_ = p.Close()
	}
}

func TestCopyThatHasWrittenPastItsBacklogShipsNothingOverTheOriginal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		size      int
		hasBucket bool
	}{{1, true}, {3, true}, {1, false}, {3, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all, start := newBackloggedCluster(t, b, c.size)
			start().fillSegments("shared", 1)
			all.stop()
			copies := all.copyDisks(b)
			start().fillSegments("real", 2)
			all.stop()
			before := b.status().Tip

			for i, p := range all {
				if p.config.DataDir = copies[i]; !c.hasBucket {
					p.withoutBucket()
				}
			}
			all.injectAll(bucketDown)
			shipper := start()
			all.writePastBacklog()
			if all.injectAll(nil); !c.hasBucket {
				all.stop()
				all.shipTo(b)
				shipper = start()
			}
			shipper.awaitMetric("zk_bucket_state", "alarm")
			if c.size == 1 {
				wantBucketError(t, shipper.Close(), bucket.ErrAlarm, "is not this server's")
			}
			all.abandon()
			if after := b.status().Tip; after != before {
				t.Errorf("the tip has gone from %v to %v", before, after)
			}
		})
	}
}

func TestRestartsAndALostDiskInALongOutageRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all, start := newBackloggedCluster(t, b, size)
			for _, p := range all {
				p.config.Settings["bucket.drainTimeout"] = "10ms"
			}
			shipper := start()
			shipper.fillSegments("before", 2)
			all.injectAll(bucketDown)
			all.writePastBacklog()
			for range 10 { // More than the terms that are kept in any case.
				all.abandon()
				shipper = start()
			}
			if size > 1 { // Only a member that has never had the tip in its log is left to ship.
				others := all.without(shipper)
				others[:1].abandon()
				others[:1].wipe().start()
				all.agree()
				peers{shipper, others[1]}.abandon()
				for _, p := range all.without(others[0]) {
					p.withoutBucket()
				}
				all.without(others[0]).start()
				all.roles() // Those two are a quorum without it, and mntr shows no shipping until it has joined them.
				shipper = others[0]
			}
			shipper.link.inject(nil)
			shipper.awaitMetric("zk_bucket_state", "shipping")
			shipper.fill("after", 1)
			b.awaitRestorable(shipper.shippingMachine)
			all.abandon()
		})
	}
}

func TestLongAbsenceFromTheBucketRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all, start := newBackloggedCluster(t, b, size)
			start().fillSegments("before", 2)
			all.stop()
			for _, p := range all {
				p.withoutBucket()
			}
			start()
			all.writePastBacklog()
			all.stop()
			all.shipTo(b)
			b.awaitRestorable(start().shippingMachine)
		})
	}
}
