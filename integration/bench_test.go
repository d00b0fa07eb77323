//go:build interop

package integration

import (
	"flag"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/integration/internal/load"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/proto"
)

var (
	benchWarmUp  = flag.Duration("load.warmup", 15*time.Second, "how long each load runs before it is measured")
	benchMeasure = flag.Duration("load.measure", 15*time.Second, "how long each load is measured")
)

// BenchmarkAgainstApache measures both servers in one run, with fsync on and
// with Paddock shipping to MinIO. "make bench" runs it.
func BenchmarkAgainstApache(b *testing.B) {
	for b.Loop() {
		apacheWrites, apacheReads := measureRates(b, rig.NewApache(b, nil))

		store := rig.StartMinIO(b)
		bucket := store.NewBucket(b)
		paddock := rig.NewPaddock(b, rig.Settings{"bucket.url": "s3://" + bucket + "/bench", "bucket.endpoint": store.Endpoint})
		paddock.Env = store.Env()
		writes, reads := measureRates(b, paddock)
		b.ReportMetric(float64(bucketBytes(b, store, bucket))/1e6, "shipped-MB")
		store.Kill()

		b.ReportMetric(apacheWrites, "apache-writes/s")
		b.ReportMetric(apacheReads, "apache-reads/s")
		b.ReportMetric(writes, "paddock-writes/s")
		b.ReportMetric(reads, "paddock-reads/s")
		b.ReportMetric(writes/apacheWrites, "x-writes")
		b.ReportMetric(reads/apacheReads, "x-reads")
	}
	b.ReportMetric(0, "ns/op")
}

// measureRates runs server only for as long as it is measured, since it shares the cores.
func measureRates(b *testing.B, server *rig.Server) (writes, reads float64) {
	server.Start()
	defer server.Stop()
	if err := load.Populate(server.Dial()); err != nil {
		b.Fatal(err)
	}
	rate := func(op proto.Op) float64 {
		perSecond, err := load.Rate(server.Addr, op, *benchWarmUp, *benchMeasure)
		if err != nil {
			b.Fatal(err)
		}
		return perSecond
	}
	return rate(proto.OpSetData), rate(proto.OpGetData)
}

func bucketBytes(b *testing.B, store *rig.MinIO, bucket string) (total int64) {
	for object := range store.Client.ListObjects(b.Context(), bucket, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			b.Fatal(object.Err)
		}
		total += object.Size
	}
	if total == 0 {
		b.Fatal("nothing was shipped")
	}
	return total
}
