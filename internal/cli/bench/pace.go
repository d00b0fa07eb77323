package bench

import (
	"context"
	"fmt"
	"time"
)

// shortestTick bounds the wake-ups of a high rate, which then sends in batches.
const shortestTick = 50 * time.Microsecond

// schedule says when one connection's requests are due, at a fixed rate.
type schedule struct{ first, every time.Duration }

func (t schedule) due(request int64) time.Duration { return t.first + t.every*time.Duration(request) }

// pace sends each request when it is due, on the connections in turn, until ctx
// ends. A request that finds its connection full waits, and so do those after it.
// Their latencies still count from when they were due.
func pace(ctx context.Context, conns []*conn, start time.Time) error {
	defer func() {
		for _, c := range conns {
			c.appendEndMarker()
			_ = c.flush() // What fails a send fails the receiver too.
		}
	}()
	gap := conns[0].schedule.first
	ticks, err := NewTicker(start, (shortestTick+gap-1)/gap*gap)
	if err != nil {
		return err
	}
	defer ticks.Close()
	for next := 0; ctx.Err() == nil; {
		if err := ticks.Wait(); err != nil {
			return err
		}
		now, first := time.Since(start), next
		for c := conns[next%len(conns)]; c.schedule.due(c.sent) <= now && c.hasRoom(); c = conns[next%len(conns)] {
			c.appendRequest(c.schedule.due(c.sent))
			next++
		}
		for i := range min(next-first, len(conns)) {
			if err := conns[(first+i)%len(conns)].flush(); err != nil {
				return fmt.Errorf("lost a connection: %w", err)
			}
		}
	}
	return nil
}

func (c *conn) flush() error {
	c.published.Store(c.sent)
	_, err := c.session.Socket().Write(c.out)
	c.out = c.out[:0]
	return err
}
