//go:build interop

package speed

import (
	"maps"
	"math"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

const lagPoll = 50 * time.Millisecond

// measureShipping takes the two sides in turn, so that a drift of the machine meets both.
func measureShipping(b *testing.B) {
	latency := line{againstItself, "Shipping to MinIO: median at 20,000 writes/s", seconds}
	store := rig.StartMinIO(b)
	var greatestLagMs int64
	for range *runs {
		for _, s := range []side{baseline, subject} {
			c := newCluster(b, rig.Paddock, 1)
			server := c.first()
			delete(server.Settings, "bucket.url")
			poll := func() { // Without a bucket too, so that both sides pay for it.
				_, err := client.FourLetterWord(server.Addr, "mntr")
				must(b, err)
			}
			if s == subject {
				store.Attach(store.NewBucket(b), server)
				poll = func() { greatestLagMs = max(greatestLagMs, metric(b, server, "zk_bucket_lag_ms")) }
			}
			c.start().under(c.addrs(), fixedWrites, func(l *bench.Load) {
				leadIn(l)
				c.timed("shipping-"+latency.table[s], func() {
					l.Take()
					for began := time.Now(); time.Since(began) < *window; time.Sleep(lagPoll) {
						poll()
					}
					latency.record(s, c.checked(l.Take()).Latency(50).Seconds())
				})
			})
			c.awaitShipped()
			server.Kill()
		}
	}
	line{againstItself, "Shipping to MinIO: the bucket's greatest lag", seconds}.record(subject, float64(greatestLagMs)/1000)
}

// measureSnapshot asks for each snapshot, so that it knows when one runs.
func measureSnapshot(b *testing.B) {
	c, f := newCluster(b, rig.Paddock, 1), largeForest()
	c.snapshotOnRequest()
	f.create(b, c.start().first().Dial())
	for _, load := range []struct {
		name, work string
		shape      shape
	}{{"fixed", "at 20,000 writes/s", fixedWrites}, {"piped", "of piped writes", pipedWrites}} {
		c.awaitShipped()
		without, with := bench.NewSample(), bench.NewSample()
		c.under(c.addrs(), load.shape, func(l *bench.Load) {
			for range *runs {
				leadIn(l)
				without.Add(sample(l, *window/time.Duration(*runs)))
				c.timed("snapshot-"+load.name, func() {
					l.Take()
					c.snapshot()
					with.Add(l.Take())
				})
			}
		})
		p99 := line{againstItself, "A snapshot of " + f.String() + ": p99 " + load.work, seconds}
		p99.record(baseline, c.checked(without).Latency(99).Seconds())
		p99.record(subject, c.checked(with).Latency(99).Seconds())
	}
}

// snapshotOnRequest turns the server's own snapshots off, and lets [cluster.snapshot] ask for one.
func (c *cluster) snapshotOnRequest() {
	maps.Copy(c.first().Settings, rig.Settings{
		"snapCount": strconv.Itoa(math.MaxInt32), "snapSizeLimitInKb": "0", "admin.rateLimiterIntervalInMS": "0",
		"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": strconv.Itoa(testkit.ReservePort(c.b)),
		"DigestAuthenticationProvider.superDigest": zk.DigestACL(zk.PermAll, "root", "pw")[0].ID,
	})
}

// snapshot returns once the server has written one.
func (c *cluster) snapshot() {
	url := "http://127.0.0.1:" + c.first().Settings["admin.serverPort"] + "/commands/snapshot?streaming=false"
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(c.b, err)
	request.Header.Set("Authorization", "digest root:pw")
	response, err := (&http.Client{Timeout: hugePatience}).Do(request)
	must(c.b, err)
	defer response.Body.Close()
	if body := c.bodyOf(response); response.Header.Get("snapshot_size") == "" {
		c.b.Fatalf("the server took no snapshot: %s", body)
	}
}
