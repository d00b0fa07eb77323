package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/objectstore"
)

// unconditionalStore is a store that ignores If-None-Match.
type unconditionalStore struct{ objectstore.Store }

func (s unconditionalStore) Create(ctx context.Context, key string, body []byte) error {
	return s.Put(ctx, key, strings.NewReader(string(body)), int64(len(body)))
}

func TestStoreWithoutConditionalWritesShipsAndGetsOneWarning(t *testing.T) {
	t.Parallel()
	unsupported := func(bucketCall) error { return errors.ErrUnsupported }
	for name, c := range map[string]struct {
		spoil    func(*bucketLink)
		metric   string
		warnings int
	}{
		"honoured":        {func(*bucketLink) {}, "yes", 0},
		"ignored":         {func(l *bucketLink) { l.Store = unconditionalStore{l.Store} }, "no", 1},
		"not implemented": {func(l *bucketLink) { l.inject(onBucketCall("create", "", unsupported)) }, "no", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			m := b.machine(settings{"bucket.probeInterval": "10ms"})
			m.link.showsProbes = true
			c.spoil(m.link)
			want := m.start().fill("a", 1)
			m.link.awaitCalls("delete probes/", 3)
			m.awaitMetric("zk_bucket_conditional_writes", c.metric)
			m.awaitMetric("zk_bucket_access", "ok")
			m.stop()
			if log := m.log.String(); strings.Count(log, "level=WARN") != c.warnings || strings.Count(log, "If-None-Match") != c.warnings {
				t.Errorf("want %d warnings, of conditional writes", c.warnings)
			}
			b.restores(want)
		})
	}
}

func TestOutageDuringAProbeIsNoVerdictOnTheStore(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(nil)
	m.link.showsProbes = true
	m.link.inject(onBucketCall("create", "probes/access", bucketDown))
	m.start().link.awaitCalls("create probes/access", 3)
	m.awaitMetric("zk_bucket_access", "failing")
	m.awaitMetric("zk_bucket_conditional_writes", "unknown")
	m.link.inject(nil)
	m.awaitMetric("zk_bucket_conditional_writes", "yes")
	if log := m.log.String(); strings.Count(log, "level=WARN") != 1 || !strings.Contains(log, "can use its bucket again") {
		t.Error("want one warning of the outage, and word of its end")
	}
}

func TestServerStartsAndStopsWhileItsProbeHangs(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(nil)
	m.link.showsProbes = true
	hanging := make(chan struct{})
	m.link.inject(onBucketCall("put", "probes/access", func(c bucketCall) error {
		close(hanging)
		<-c.Done()
		return c.Err()
	}))
	m.start()
	<-hanging
	m.fill("a", 1)
	m.awaitMetric("zk_bucket_access", "pending")
	m.stop()
}

func TestStandbyFindsThatItHasLostWriteAccess(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, settings{"bucket.probeInterval": "20ms"}).shipTo(newTestBucket(t))
	for _, p := range all {
		p.link.showsProbes = true
	}
	leader, followers := all.start().roles()
	all.awaitShipper(leader)
	standby := followers[0]
	standby.awaitMetric("zk_bucket_access", "ok")
	standby.link.inject(onBucketCall("put", "", func(bucketCall) error {
		return fmt.Errorf("%w: allow s3:PutObject", objectstore.ErrDenied)
	}))
	standby.awaitMetric("zk_bucket_access", "denied")
	standby.awaitLog("allow s3:PutObject")
	leader.awaitMetric("zk_bucket_access", "ok")
	standby.link.inject(nil)
	standby.awaitMetric("zk_bucket_access", "ok")
}
