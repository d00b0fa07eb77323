package journal_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/journal"
)

type instantLog struct{}

func (instantLog) Append([]byte, int64, int64) error { return nil }

func TestWhenBatchesAreSynced(t *testing.T) {
	const ms = time.Millisecond
	type sync struct{ AtMs, First, Last int64 }
	for name, c := range map[string]struct {
		cfg  config.Storage
		want []sync
	}{
		"at once, with no flushDelay": {
			config.Storage{},
			[]sync{{0, 1, 1}, {10, 2, 2}, {20, 3, 3}, {30, 4, 4}, {40, 5, 5}, {500, 6, 6}},
		},
		"flushDelay after the last sync": {
			config.Storage{FlushDelay: 35 * ms, QueuePollTime: time.Hour},
			[]sync{{0, 1, 1}, {35, 2, 4}, {70, 5, 5}, {500, 6, 6}},
		},
		"after a pause of maxWriteQueuePollTime": {
			config.Storage{FlushDelay: 300 * ms, QueuePollTime: 15 * ms},
			[]sync{{0, 1, 1}, {55, 2, 5}, {500, 6, 6}},
		},
		"on reaching maxBatchSize": {
			config.Storage{FlushDelay: 300 * ms, QueuePollTime: time.Hour, MaxBatch: 3},
			[]sync{{0, 1, 1}, {30, 2, 4}, {330, 5, 5}, {630, 6, 6}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j, began := journal.New(c.cfg, instantLog{}, new(metrics.Disk)), time.Now()
				for i, at := range []time.Duration{0, 10 * ms, 20 * ms, 30 * ms, 40 * ms, 500 * ms} {
					time.AfterFunc(at, func() {
						x := txn.Txn{Header: txn.Header{Zxid: int64(i + 1)}, Change: txn.Failure(proto.NoNode)}
						j.Propose(x.Append(nil))
						j.Flush()
					})
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var got []sync
				err := j.Run(ctx, func(b journal.Batch) error {
					got = append(got, sync{time.Since(began).Milliseconds(), b.First, b.Last})
					return nil
				})
				if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
					t.Errorf("error %v, syncs (-want +got):\n%s", err, diff)
				}
			})
		})
	}
}
