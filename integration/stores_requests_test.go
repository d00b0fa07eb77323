//go:build interop

package integration

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// requestMeter counts one server's requests to a store, by verb and object.
type requestMeter struct {
	mu     sync.Mutex
	counts map[string]int
}

func (m *requestMeter) count(_ http.ResponseWriter, r *http.Request) (answered bool) {
	folder, name := path.Split(r.URL.Path)
	kind := r.Method + " " + path.Base(folder)
	if r.URL.Query().Has("list-type") {
		kind = "LIST " + path.Base(r.URL.Query().Get("prefix"))
	} else if path.Base(folder) == "1" {
		kind = r.Method + " " + name
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[kind]++
	return false
}

// take returns the counts since the last call.
func (m *requestMeter) take() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := maps.Clone(m.counts)
	clear(m.counts)
	return counts
}

// The manual's prices rest on these rates. A slow machine can only lower them.
func TestEnsembleMakesNoMoreRequestsThanTheManualPrices(t *testing.T) {
	const ship, beat, probe = 25 * time.Millisecond, 500 * time.Millisecond, time.Second
	store := rig.StartMinIO(t)
	bucket, meters := store.NewBucket(t), map[*rig.Member]*requestMeter{}
	ensemble := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{
		"bucket.shipInterval": ship.String(), "bucket.heartbeat": beat.String(), "bucket.probeInterval": probe.String(),
		"snapCount": "10000000",
	})
	for _, m := range ensemble.Members {
		store.Attach(bucket, m.Server)
		meters[m] = &requestMeter{counts: map[string]int{}}
		m.Settings["bucket.endpoint"] = frontOf(t, store.Endpoint, meters[m].count)
	}
	leader := ensemble.Start(ensemble.Members...)
	leader.AwaitMetric("zk_bucket_state", "shipping")
	conn := connectZk(t, leader.Addr)

	began := time.Now()
	for _, meter := range meters {
		meter.take()
	}
	for i := 0; time.Since(began) < 12*beat; i++ {
		if _, err := conn.Create(fmt.Sprint("/", i), nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}
	}
	for m, meter := range meters {
		counts := meter.take()
		times := func(interval time.Duration) int { return int(time.Since(began)/interval) + 2 }
		ships, beats, probes := times(ship), times(beat), times(probe)
		most := map[string]int{
			"LIST timelines": beats + probes, "GET timelines": beats + probes,
			"PUT probes": 2 * probes, "DELETE probes": probes, "LIST 1": probes, "GET snapshots": 2 * probes, "GET logs": probes,
		}
		if m == leader {
			merges := ships/100 + 1
			most["PUT heartbeat.json"], most["PUT logs"] = beats, ships+merges
			most["GET logs"], most["DELETE logs"] = probes+ships+2*merges, ships+merges
		} else {
			most["GET heartbeat.json"] = beats
		}
		t.Logf("%s, leader %v, in %s: %v", m, m == leader, time.Since(began).Round(ship), counts)
		for kind, count := range counts {
			if count > most[kind] {
				t.Errorf("%s made %d of %q, and the manual prices %d", m, count, kind, most[kind])
			}
		}
		if counts["LIST timelines"] == 0 {
			t.Errorf("%s was not metered", m)
		}
	}
}
