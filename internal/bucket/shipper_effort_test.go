package bucket_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore/storetest"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/wal"
)

func TestCompressionFollowsTheLoadAndTheLink(t *testing.T) {
	value := bytes.Repeat([]byte("compressible "), 80_000)
	for name, test := range map[string]struct {
		writeGap, putTime time.Duration
		isCompressed      bool
	}{
		"a moderate load":             {writeGap: 300 * time.Millisecond, isCompressed: true},
		"a heavy load on a slow link": {putTime: time.Second, isCompressed: true},
		"a heavy load on a fast link": {},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
				c.config.Interval, c.store.putTime = time.Minute, test.putTime
				c.ship()
				c.commit(append(storetest.Random(2<<20), value...), 0) // The shipper measures its link and its compressor by this.
				time.Sleep(c.config.Interval)
				const writes = 40
				for i := range writes {
					c.commit(value, 0)
					if time.Sleep(test.writeGap); i == writes/2 {
						c.rollLog()
					}
				}
				time.Sleep(c.config.Interval)

				keys := c.store.keys("1/logs/")
				var object []byte
				c.store.locked(func() { object = c.store.objects[keys[len(keys)-1]] })
				if isCompressed := len(object) < writes*len(value)/10; len(keys) != 2 || isCompressed != test.isCompressed {
					t.Errorf("the last of %q has %d bytes", keys, len(object))
				}
				if got := countRecords(t, object); got != writes {
					t.Errorf("zstd alone finds %d records", got)
				}
				if v := c.verify(); !v.IsSound() || int64(v.Tip) != c.tree.Zxid() {
					t.Errorf("got %+v", v)
				}
			})
		})
	}
}

func countRecords(t *testing.T, object []byte) (count int) {
	plain, err := zstd.NewReader(bytes.NewReader(object), zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	for records := wal.NewReader(plain, 0); ; count++ {
		if _, err := records.Next(); errors.Is(err, io.EOF) {
			return count
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func TestLogThatChangesDuringAnOutageIsNotShipped(t *testing.T) {
	for name, damage := range map[string]func(log *os.File) error{
		"rewritten": func(log *os.File) error { _, err := log.WriteAt([]byte("rot"), 20<<20); return err },
		"truncated": func(log *os.File) error { return log.Truncate(20 << 20) },
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
				c.config.Interval = time.Minute
				shipper, _ := c.ship()
				c.commit(storetest.Random(2<<20), 0) // The shipper finds its link fast by this.
				time.Sleep(c.config.Interval)
				c.store.locked(func() { c.store.refusesPuts = "1/logs/" })
				for value := make([]byte, 1<<20); len(c.history) < 40; {
					c.commit(value, 0)
				}
				time.Sleep(c.config.Interval * 3 / 2)
				c.must(damage(c.log))
				c.store.locked(func() { c.store.refusesPuts = "" })
				time.Sleep(3 * c.config.Interval)

				if v := c.verify(); int64(v.Tip) != c.tree.Zxid() || len(v.Damage) > 0 {
					t.Errorf("got %+v, and %+v", v, shipper.Progress())
				}
				var loader tree.Loader
				c.must(c.restore(c.history[len(c.history)-1], &loader, &loader))
			})
		})
	}
}
