package port

import (
	"context"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// This file sends clients to other servers. A request that crosses a close on the wire has an unknown outcome for its
// client. So a busy connection ends with a reply, when its client cannot have sent the next, and any other once it is quiet.

const (
	// These bound how long a connection must have been idle, for its next request to be unlikely to cross the close.
	leastQuiet, mostQuiet = 50 * time.Millisecond, time.Second
	// dismissGap is slow enough for any server to take the sessions, so a few connections need not take the whole time.
	dismissGap = 10 * time.Millisecond
	// farewellTime bounds the wait for a client to read its last replies.
	farewellTime = time.Second
)

// SetDraining has the port refuse sessions, or take them again. It goes on answering words.
func (p *Port) SetDraining(isDraining bool) { p.isDraining.Store(isDraining) }

// IsDraining reports whether the port refuses sessions.
func (p *Port) IsDraining() bool { return p.isDraining.Load() }

// BriskSpread returns the time that so many connections need to be ended over, up to a limit.
func BriskSpread(connections int, limit time.Duration) time.Duration {
	return min(time.Duration(connections)*dismissGap, limit)
}

// Dismiss ends the oldest connections that have sessions, spread over the given time, and returns how many have gone by
// the end of ctx. Unless the port is draining, it spares ClickHouse's and local sessions, which a move would end.
func (p *Port) Dismiss(ctx context.Context, most int, over time.Duration) (gone int) {
	chosen := p.dismissible()
	chosen = chosen[:min(most, len(chosen))]
	gap := over / time.Duration(max(len(chosen), 1))
	// Just after a reply is by far the best moment, as Java's client also fails what it is given within 100 ms of a close.
	quiet := min(max(p.cfg.Sessions.Tick/2, leastQuiet), mostQuiet)
	var leaving []*conn
	for began, next := time.Now(), 0; ; {
		for ; next < len(chosen) && time.Since(began) >= time.Duration(next)*gap; next++ {
			chosen[next].isDismissed.Store(true)
			leaving = append(leaving, chosen[next])
		}
		leaving = slices.DeleteFunc(leaving, func(c *conn) bool { return c.leaveIfQuiet(quiet) })
		if gone = next - len(leaving); gone == len(chosen) || base.Sleep(ctx, dismissGap/2) != nil {
			return gone
		}
	}
}

// Clients returns how many connections have sessions.
func (p *Port) Clients() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byClient)
}

func (p *Port) dismissible() (all []*conn) {
	for client, c := range base.PairsUnderBriefLocks(&p.mu, maps.All(p.byClient)) {
		if !c.isClosed() && (p.IsDraining() || !client.SpeaksKeeper() && !client.IsLocal()) {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b *conn) int { return a.established.Compare(b.established) })
	return all
}

func (c *conn) isClosed() bool {
	select {
	case <-c.out.Closed():
		return true
	default:
		return false
	}
}

func (c *conn) leaveIfQuiet(quiet time.Duration) (isGone bool) {
	if isGone = c.isClosed(); !isGone {
		c.client.Load().HangUpIfQuiet(quiet)
	}
	return isGone
}

// farewell has the end of the stream go out in one packet with the last reply, so that a client finds it before it sends
// again. It then reads what a pipeline had sent already, or the close would reset the connection, and take replies with it.
func (c *conn) farewell() func() {
	socket, isTCP := c.socket.(*net.TCPConn)
	if !isTCP {
		return func() {}
	}
	// These fail only on a connection that is lost already.
	_ = base.Cork(socket)
	return func() {
		_ = socket.CloseWrite()
		_ = socket.SetReadDeadline(time.Now().Add(farewellTime))
		_, _ = io.Copy(io.Discard, socket)
	}
}
