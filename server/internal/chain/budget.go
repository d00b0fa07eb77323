package chain

import (
	"io"
	"log/slog"
	"math"
	"net"
	"runtime/debug"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/fair"
)

const (
	defaultBudget = 256 << 20
	// allowance is what a connection may hold, in each direction, without counting.
	allowance = 16 << 10
	// maxTrustedSize is what is allocated for a request before its bytes have come.
	maxTrustedSize = 1 << 20
)

// budgetSize returns how many bytes all connections together may hold.
func budgetSize(cfg *config.Config) int {
	if size := cfg.Network.MaxMemory; size > 0 {
		return int(size)
	}
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		return int(limit / 4)
	}
	return defaultBudget
}

// Budget bounds the memory that a server's connections hold. Half is for requests and half for
// replies and events, so that one which holds a request can always get its reply in the end.
type Budget struct {
	size              int
	requests, replies pool
	metrics           *metrics.Port
	log               *slog.Logger
}

// NewBudget returns a budget of which nothing is taken.
func NewBudget(cfg *config.Config, m *metrics.Port, log *slog.Logger) *Budget {
	size := budgetSize(cfg)
	return &Budget{size, newPool(size / 2), newPool(size / 2), m, log}
}

// Report adds the budget's gauges to a reading.
func (b *Budget) Report(r *metrics.Reading) {
	r.Gauge("client_memory_bytes", int64(b.requests.used()+b.replies.used()))
	r.Gauge("client_memory_limit_bytes", int64(b.size))
	r.Gauge("client_memory_waiting", int64(b.requests.waiting()+b.replies.waiting()))
}

// pool is the memory of one direction. What would take much of it has a third to itself, which
// the last comer may overdraw. So nothing is too large to be served, or crowds the others out.
type pool struct {
	common, outsize *fair.Queue
	commonSize      int
}

func newPool(size int) (p pool) {
	p.commonSize = size / 3 * 2
	p.common = fair.NewQueue(func(used, size int) bool { return size <= p.shareOf(used) })
	p.outsize = fair.NewQueue(func(used, wanted int) bool { return used == 0 || used+wanted <= size/3 })
	return p
}

func (p pool) used() int    { return p.common.Used() + p.outsize.Used() }
func (p pool) waiting() int { return p.common.Waiting() + p.outsize.Waiting() }

// shareOf is the most that one connection may hold. It shrinks with what is free, so the largest
// holders stop first and room is always left for smaller ones.
func (p pool) shareOf(used int) int { return (p.commonSize - used) / 4 }

// reservation is memory that has been waited for.
type reservation struct {
	from *fair.Queue
	size int
}

// tenant is a connection's standing in a pool.
type tenant struct {
	pool  pool
	since time.Time
	// credit is how many doublings of size it is excused, for having given memory back promptly.
	credit float64
}

const (
	// A hold of slowHold earns no credit, and each halving of it earns one doubling.
	slowHold  = stallTime / 4
	maxCredit = 4
	// placesPerDoubling is more than a large crowd, so that half the size goes ahead of all of it.
	placesPerDoubling = 2048
)

// handicap orders those who wait by how much they want, times how long they are likely to hold it.
func (t *tenant) handicap(size int) int {
	return int((math.Log2(float64(size)) - t.credit) * placesPerDoubling)
}

// noteHold takes credit away by one doubling at a time, as a slow hold may have been the server's doing.
func (t *tenant) noteHold(held time.Duration) {
	earned := math.Log2(float64(slowHold) / float64(max(held, slowHold>>maxCredit)))
	t.credit = max(earned, t.credit-1, 0)
}

func (r reservation) isWanted() bool { return r.size > 0 && r.from.Waiting() > 0 }

// reserve fills one of the outbox's reservations, and reports false if the connection closes first.
func (c *Client) reserve(into *reservation, t *tenant, size int) bool {
	from := t.pool.common
	if size > t.pool.commonSize/8 {
		from = t.pool.outsize
	}
	if !from.TakeBehind(t.handicap(size), size, c.pause) {
		return false
	}
	t.since = time.Now()
	c.out.replace(into, reservation{from, size})
	return true
}

func (c *Client) giveBack(r *reservation, t *tenant) {
	if r.size > 0 {
		t.noteHold(time.Since(t.since))
		c.out.replace(r, reservation{})
	}
}

// footprint is about the memory that a request takes until it has been proposed.
func footprint(header []byte, size int) int {
	switch proto.Op(jute.NewReader(header[4:]).Int32()) {
	case proto.OpMulti, proto.OpMultiRead:
		return 16 * size // A part of 15 bytes becomes several structs.
	case proto.OpSetWatches, proto.OpSetWatches2:
		return 5 * size // A length of 4 bytes becomes a string of 16.
	}
	return 2 * size
}

// ReceiveLarge waits until there is memory for a request, and then reads it from source. What has
// come of it already is in header too. The request must then be submitted alone.
func (c *Client) ReceiveLarge(header []byte, size int, source io.Reader) ([]byte, error) {
	c.renewMeanwhile()
	hasMemory := c.payUnread(header, size) && c.reserveRequests(footprint(header, size))
	if c.isBusy.Store(false); !hasMemory {
		return nil, net.ErrClosed
	}
	c.out.receiving.progress()
	defer c.out.receiving.end()
	return jute.ReadField(&progressReader{Reader: source, transfer: &c.out.receiving}, make([]byte, 0, min(size, maxTrustedSize)), size)
}

// reserveBurst lasts until releaseRequests.
func (c *Client) reserveBurst(frames [][]byte) bool {
	var size int
	for _, frame := range frames {
		size += footprint(frame, len(frame))
	}
	return size <= allowance || c.out.forRequests.size > 0 || c.reserveRequests(size)
}

func (c *Client) reserveRequests(size int) bool {
	return c.reserve(&c.out.forRequests, &c.requestsTenant, size)
}

func (c *Client) releaseRequests() { c.giveBack(&c.out.forRequests, &c.requestsTenant) }

// reserveReply first writes what the connection holds. It lasts until releaseReply.
func (c *Client) reserveReply(size int) bool {
	c.out.Flush()
	return c.reserve(&c.out.forReply, &c.repliesTenant, size)
}

func (c *Client) releaseReply() { c.giveBack(&c.out.forReply, &c.repliesTenant) }
