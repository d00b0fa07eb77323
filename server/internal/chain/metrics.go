package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// measurements are kept under locks that requests hold anyway, from times that were
// read anyway. They move to the registry only when somebody reads that.
type measurements struct {
	metrics *metrics.Chain
	meter   meter
	writes  writeTallies
}

// prepSample is how many bursts of writes, or ends of sessions, pass for each that is timed.
const prepSample = 16

// readTallies need the meter's lock.
type readTallies struct{ latency, held, final metrics.Tally }

// writeTallies need the state's write lock, or orderMu and the read lock.
type writeTallies struct {
	bursts, closes, prepQueued              int
	prepQueueSize, prepQueueTime, prepTime  metrics.Tally
	applied                                 int
	batchSize, queueSize, commitTime, final metrics.Tally
	propagation, held, latency, writeWait   metrics.Tally
	deferredReadLatency, deferredReadWait   metrics.Tally
	fired                                   [proto.NodeChildrenChanged + 1]metrics.Tally
}

// addReads counts requests that were answered at once.
func (m *meter) addReads(reads int, held, latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.merge(tallyOf(reads, latency))
	m.reads.latency.AddEach(latency, reads)
	m.reads.held.AddEach(held, reads)
	m.reads.final.AddEach((latency-held)/time.Duration(reads), reads)
}

// notePrepared counts the writes among requests that began to run together.
func (c *Chain) notePrepared(burst []request, began time.Time, held time.Duration) {
	var writes int
	for i := range burst {
		if burst[i].proposes {
			writes++
		}
	}
	if writes > 0 && !c.term().isLearner() { // Only then is orderMu sure to be held.
		c.writes.prepQueueTime.AddEach(held, writes)
		c.writes.prepared(writes, began)
	}
}

func (w *writeTallies) prepared(writes int, began time.Time) {
	w.prepQueued += writes
	w.prepQueueSize.Add(writes)
	if w.bursts++; w.bursts%prepSample == 1 && writes > 0 {
		w.prepTime.AddEach(time.Since(began)/time.Duration(writes), writes)
	}
}

func (c *measurements) timeClose(began time.Time) { c.metrics.ClosePrepTime.Observe(time.Since(began)) }

func (c *Chain) noteApplied(x *txn.Txn) {
	c.commit.applied++
	c.writes.propagation.AddEach(time.Duration(c.commit.now.UnixMilli()-x.TimeMs)*time.Millisecond, 1)
}

func (c *Chain) noteFinished(client *Client, done *request) {
	w, latency := &c.writes, c.commit.now.Sub(done.received)
	w.held.AddEach(done.held, 1)
	if done.proposes {
		w.latency.AddEach(latency, 1)
		w.writeWait.AddEach(latency-done.held, 1)
	} else {
		w.deferredReadLatency.AddEach(latency, 1)
		w.deferredReadWait.AddEach(latency-done.held, 1)
	}
	if client.detached {
		c.metrics.StaleReplies.Add(1)
	}
}

func (c *Chain) noteCommit() {
	w, applied := &c.writes, c.commit.applied
	if applied == 0 {
		return
	}
	took := time.Since(c.commit.now)
	w.applied += applied
	w.batchSize.Add(applied)
	w.queueSize.Add(int(c.throttle.InFlight()))
	w.commitTime.AddEach(took, 1)
	w.final.AddEach(took/time.Duration(applied), applied)
}

// publish hands the tallies over. It needs the write lock.
func (c *measurements) publish() {
	m, w := c.metrics, &c.writes
	m.PrepQueued.Add(w.prepQueued)
	m.Applied.Add(w.applied)
	w.prepQueued, w.applied = 0, 0
	m.PrepQueueSize.Take(&w.prepQueueSize)
	m.PrepQueueTime.Take(&w.prepQueueTime)
	m.PrepTime.Take(&w.prepTime)
	m.CommitBatchSize.Take(&w.batchSize)
	m.CommitQueueSize.Take(&w.queueSize)
	m.CommitTime.Take(&w.commitTime)
	m.WriteFinalTime.Take(&w.final)
	m.PropagationLatency.Take(&w.propagation)
	m.ThrottleTime.Take(&w.held)
	m.UpdateLatency.Take(&w.latency)
	m.WriteCommitWait.Take(&w.writeWait)
	m.ReadLatency.Take(&w.deferredReadLatency)
	m.ReadCommitWait.Take(&w.deferredReadWait)
	m.CreatedWatches.Take(&w.fired[proto.NodeCreated])
	m.DeletedWatches.Take(&w.fired[proto.NodeDeleted])
	m.ChangedWatches.Take(&w.fired[proto.NodeDataChanged])
	m.ChildrenWatches.Take(&w.fired[proto.NodeChildrenChanged])

	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	m.ReadLatency.Take(&c.meter.reads.latency)
	m.ThrottleTime.Take(&c.meter.reads.held)
	m.ReadFinalTime.Take(&c.meter.reads.final)
}

// Report brings the registry up to date, and adds the quotas and sequence counters to a reading.
func (c *Chain) Report(r *metrics.Reading) {
	c.state.Lock()
	c.publish()
	c.state.Unlock()

	c.reportQuotas(r)
	c.reportRateQuotas(r)
	c.reportCounters(r)
}
