//go:build interop

package speed

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file measures a replica on MinIO, beside the one server that it follows.

const (
	// lagAllowance is what a replica may add to bucket.shipInterval.
	lagAllowance = 500 * time.Millisecond
	// probeRate shares no factor with the rates of uploads and polls, so that its writes meet each of their phases.
	probeRate = 13
)

func startWithReplica(b *testing.B, store *rig.MinIO, durability string) (c *cluster, replica *rig.Server) {
	c = newCluster(b, rig.Paddock, 1)
	store.Attach(store.NewBucket(b), c.first())
	c.first().Settings["bucket.durability"] = durability
	c.start().awaitShipped()
	replica = rig.NewPaddock(b, c.first().Settings)
	replica.Settings["bucket.follow"], replica.Env = "true", c.first().Env
	return c, replica.Start()
}

func measureReplicaLag(b *testing.B) {
	store, shipInterval := rig.StartMinIO(b), time.Second
	if given, err := time.ParseDuration(extraSettings()["bucket.shipInterval"]); err == nil {
		shipInterval = given
	}
	for _, durability := range []string{"async", "sync"} {
		c, replica := startWithReplica(b, store, durability)
		record := func(writes string) {
			l := line{againstAim, fmt.Sprintf("A replica's lag at p99: %s, %s writes/s", durability, writes), seconds}
			l.record(baseline, (shipInterval + lagAllowance).Seconds())
			lags := probeLags(c, replica, 4**window) // A window has few uploads.
			l.record(subject, lags[len(lags)*99/100].Seconds())
		}
		record(fmt.Sprint(probeRate))
		c.under(c.addrs(), shape{16, 256, 100, fixedWrites.rate}, func(l *bench.Load) {
			leadIn(l)
			record("20,000")
			c.checked(l.Take())
		})
		replica.Kill()
		c.kill()
	}
}

// probeLags returns, in order, the times from each write's reply to its event on the replica.
func probeLags(c *cluster, replica *rig.Server, length time.Duration) (lags []time.Duration) {
	writer, watcher := c.first().Dial(), replica.Dial()
	do(c.b, watcher, proto.Request{Op: proto.OpAddWatch, Path: "/"})
	count := int(length.Seconds()*probeRate) + 1
	seen := make(chan time.Time, count)
	go func() {
		defer close(seen)
		_ = watcher.Listen(func(client.Reply) {}, func(e client.Event) { // It ends with the connection.
			if e.Type == proto.NodeDataChanged {
				seen <- time.Now()
			}
		})
	}()
	defer watcher.Close()
	var acknowledged []time.Time
	for ticks := time.Tick(time.Second / probeRate); len(acknowledged) < count; <-ticks {
		do(c.b, writer, setData("/", nil))
		acknowledged = append(acknowledged, time.Now())
	}
	for _, at := range acknowledged {
		shown, isOpen := <-seen
		if !isOpen {
			c.b.Fatal("the replica has ended the connection")
		}
		lags = append(lags, shown.Sub(at))
	}
	slices.Sort(lags)
	return lags
}

// measureReplicaReads reads the same znodes from the server and from its replica, in turns.
func measureReplicaReads(b *testing.B) {
	c, replica := startWithReplica(b, rig.StartMinIO(b), "async")
	const znodes = 1000
	f, values := &fixture{cluster: c, conn: c.first().Dial()}, bench.NewValues(valueSize)
	parent := f.directory("/read")
	var reads []call
	f.send(znodes, func(i int) proto.Request {
		path := fmt.Sprint(parent, "/", i)
		reads = append(reads, call{proto.Request{Op: proto.OpGetData, Path: path}, bench.Expected{BodySize: lengthSize + valueSize + proto.StatSize}})
		return create(path, values.Next())
	})
	c.awaitShipped()
	for work, s := range map[string]shape{"Piped reads": {16, 64, 0, 0}, "64 connections, one read each": {64, 1, 0, 0}} {
		for range *runs {
			for i, server := range []*rig.Server{baseline: c.first(), subject: replica} {
				sessions, scripts := make([]*client.Conn, s.connections), make([]bench.Script, s.connections)
				for i := range sessions {
					session, err := client.Dial(b.Context(), server.Addr, longSession)
					must(b, err)
					sessions[i], scripts[i] = session, repeat(reads...)
				}
				do(b, sessions[0], proto.Request{Op: proto.OpSync, Path: "/"})
				l := bench.Run(sessions, scripts, s.inFlight)
				leadIn(l)
				line{againstAim, work + " on a replica, against a member's", perSecond}.record(side(i), c.checked(sample(l, *window)).PerSecond())
				must(b, l.Stop())
			}
		}
	}
}
