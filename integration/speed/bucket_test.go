//go:build interop

package speed

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file measures the bucket with large values and large objects.

const (
	stateSize = 90_000
	// stateRate comes to 210 MB/s.
	stateRate = 2334
	// readDelay is the latency behind which the bucket is read.
	readDelay = 100 * time.Millisecond
)

func measureBucketLag(b *testing.B) {
	store := rig.StartMinIO(b)
	for i, where := range []string{"a directory", "MinIO"} {
		c := newCluster(b, rig.Paddock, 1)
		if where == "MinIO" {
			store.Attach(store.NewBucket(b), c.first())
		}
		l, err := bench.Start(b.Context(), bench.Config{
			Servers: c.start().addrs(), Parent: "/", Znodes: 100, ValueSize: stateSize,
			Connections: 4, InFlight: 4, WritePercent: 100, Rate: stateRate,
		})
		must(b, err)
		var greatestMs int64
		c.timed(fmt.Sprint("bucket-lag-", i+1), func() {
			for began := time.Now(); time.Since(began) < 3**window; time.Sleep(lagPoll) { // A lag needs time to grow.
				greatestMs = max(greatestMs, metric(b, c.first(), "zk_bucket_lag_ms"))
			}
		})
		rate := c.checked(l.Take()).PerSecond()
		must(b, l.Stop())
		line{againstItself, "Writes of 90 KB, shipped to " + where, perSecond}.record(subject, rate)
		line{againstItself, "The greatest lag of " + where + " under them", seconds}.record(subject, float64(greatestMs)/1000)
		c.awaitShipped()
		c.kill()
	}
}

// measureBucketReads reads the same bucket without a delay, and with one.
func measureBucketReads(b *testing.B) {
	store := rig.StartMinIO(b)
	var delay atomic.Int64
	proxy := rig.StartProxy(b, store.Endpoint, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		rig.Delay(time.Duration(delay.Load()), rig.Pass)(w, r, store)
	})
	for _, layout := range []struct{ segments, writes int }{{sized(100), 30}, {sized(10), 300}} {
		c := newCluster(b, rig.Paddock, 1)
		s := c.first()
		store.Attach(store.NewBucket(b), s)
		s.Settings["bucket.shipInterval"] = "100ms"
		conn, values := s.Start().Dial(), bench.NewValues(stateSize)
		for range layout.segments {
			must(b, bench.Pipe(conn, layout.writes, layout.writes, func(int) proto.Request {
				return proto.Request{Op: proto.OpSetData, Path: "/", Data: values.Next(), Version: proto.AnyVersion}
			}))
			c.awaitShipped()
		}
		if status := s.Stop(); status != 0 {
			b.Fatalf("the server exited with %d", status)
		}
		s.Settings["bucket.endpoint"] = proxy.Endpoint
		for _, name := range []string{"bucket verify", "log", "restore"} {
			took := line{againstItself, fmt.Sprintf("A delay of 100 ms: %s, of %d times %d writes of 90 KB", name, layout.segments, layout.writes), seconds}
			for i, d := range []time.Duration{baseline: 0, subject: readDelay} {
				command := strings.Fields(name)
				if name == "restore" {
					command = append(command, "--yes", "--into", b.TempDir())
				}
				delay.Store(int64(d))
				began := time.Now()
				if out, err := s.Command(command...); err != nil {
					b.Fatalf("%v: %v: %s", command, err, out)
				}
				took.record(side(i), time.Since(began).Seconds())
			}
		}
	}
}
