//go:build interop

package speed

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// The aims for memory at rest, above that of the idle server.
const (
	bytesPerZnode = 64 // Beyond its name and data.
	churnFactor   = 1.5
	leftWhenEmpty = 20 << 20
)

// bytesAtRest waits until resident memory has stopped falling, but not for ever.
func (c *cluster) bytesAtRest() float64 {
	const poll, calm, longest = 250 * time.Millisecond, 5 * time.Second, time.Minute
	c.awaitShipped()
	began := time.Now()
	for low, fell := c.residentBytes(), began; time.Since(fell) < calm && time.Since(began) < longest; time.Sleep(poll) {
		if now := c.residentBytes(); now < 0.99*low {
			low, fell = now, time.Now()
		}
	}
	return c.residentBytes()
}

func recordAgainstAim(work string, u unit, aim, figure float64) {
	l := line{againstAim, work, u}
	l.record(baseline, aim)
	l.record(subject, figure)
}

func (f forest) recordOverhead(growth float64) {
	for i := range f.znodes {
		growth -= float64(len(path.Base(f.path(i))) + valueSize)
	}
	recordAgainstAim(f.String()+": memory of each beyond its name and data", byteCount, bytesPerZnode, growth/float64(f.znodes))
}

// growthAfter returns how far work leaves a new server above its idle size.
func growthAfter(b *testing.B, row string, work func(*fixture)) (growth float64) {
	c := newCluster(b, rig.Paddock, 1).start()
	f := &fixture{cluster: c, conn: c.first().Dial()}
	idle := c.residentBytes()
	c.timed(row, func() {
		work(f)
		growth = c.bytesAtRest() - idle
	})
	return growth
}

// measureChurn leaves survivors scattered among freed values, whose room suits no later round.
func measureChurn(b *testing.B) {
	const oneIn = 10
	survivors, data, overhead := sized(1000), 0, 0
	growth := growthAfter(b, "memory-churn", func(f *fixture) {
		for round, size := range []int{40, 30_000, 300, 10_000, 90, 3000, 20_000, 1000, 700, 16_700} {
			dir, values := f.directory(fmt.Sprint("/round-", round)), bench.NewValues(size)
			f.send(oneIn*survivors, func(i int) proto.Request { return create(dir+"/"+itemName(i), values.Next()) })
			f.send((oneIn-1)*survivors, func(i int) proto.Request { return remove(dir + "/" + itemName(i+i/(oneIn-1)+1)) })
			data += survivors * size
			overhead += survivors * (len(itemName(0)) + bytesPerZnode)
		}
	})
	recordAgainstAim("Values of changing sizes, of which "+memory.format(float64(data))+" survive", memory, churnFactor*float64(data+overhead), growth)
}

func measureEmptied(b *testing.B) {
	znodes := largeForest()
	growth := growthAfter(b, "memory-emptied", func(f *fixture) {
		znodes.create(b, f.conn)
		znodes.delete(b, f.conn)
	})
	recordAgainstAim(znodes.String()+", all deleted", memory, leftWhenEmpty, growth)
}

func measureLargeValues(b *testing.B) {
	count, values := sized(400), bench.NewValues(900_000)
	growth := growthAfter(b, "memory-large", func(f *fixture) {
		dir := f.directory("/large")
		f.send(count, func(i int) proto.Request { return create(dir+"/"+itemName(i), values.Next()) })
		f.send(count, func(i int) proto.Request { return proto.Request{Op: proto.OpGetData, Path: dir + "/" + itemName(i)} })
		f.remove()
	})
	recordAgainstAim(humanize.Comma(int64(count))+" values of 900 KB, read once and deleted", memory, leftWhenEmpty, growth)
}
