package port

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

type conn struct {
	port        *Port
	socket      net.Conn
	stream      net.Conn // The socket, or TLS over it.
	peer        netip.AddrPort
	out         *chain.Outbox                // Only the handshake replaces it, under the port's lock.
	client      atomic.Pointer[chain.Client] // Set just before the welcome, so that a client that has it is listed.
	received    atomic.Int64
	isDismissed atomic.Bool
	reserved    int64 // Bytes taken from the budget for large requests.

	endPreauth  func()
	established time.Time
	sentBefore  int64 // Frames sent before the last reset. The port's lock guards it.

	unreported atomic.Int64 // Bytes received that the metrics do not count yet.
}

func (c *conn) serve() {
	defer func() { c.out.Close() }()
	defer c.releaseLarge()
	frames := &frameReader{source: c.stream, maxFrame: c.port.cfg.Network.MaxFrame, reserve: c.reserveLarge}
	client, err := c.handshake(frames)
	if client != nil {
		defer client.Detach()
		if err == nil {
			err = c.serveSession(client, frames)
		}
	}
	c.countEnd(err)
	// Clients come and go, and health checks connect and hang up: that is no news.
	if errors.Is(err, errRefused) || errors.Is(err, errHandshake) || errors.Is(err, chain.ErrBehind) {
		c.port.log.Warn("closing a connection", "client", c.peer, "reason", err)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		c.port.log.Info("closing a silent connection", "client", c.peer)
	}
}

// hangUp ends the connection from outside, after its queued replies.
func (c *conn) hangUp() {
	if c.client.Load() == nil {
		c.out.Close()
	} else {
		c.out.HangUp()
	}
}

// handshake answers a four-letter word, or a request for a session.
func (c *conn) handshake(frames *frameReader) (*chain.Client, error) {
	if timeout := c.port.cfg.Network.HandshakeTimeout; timeout > 0 {
		if err := c.socket.SetDeadline(time.Now().Add(timeout)); err != nil {
			return nil, err
		}
	}
	who := auth.NewPrincipal(&c.port.cfg.Auth, c.peer.Addr())
	if err := c.secure(who); errors.Is(err, errAsked) {
		answer, _ := c.port.answerWord(bucket.AskWord, nil, who)
		return nil, c.answer(answer)
	} else if err != nil {
		return nil, err
	}
	word, err := frames.peek(lengthSize)
	if err != nil {
		return nil, err
	}
	c.count(1)
	if answer, ok := c.port.answerWord(string(word), frames.after(lengthSize), who); ok {
		return nil, c.answer(answer)
	}
	if size := frames.size(); size > maxHello {
		return nil, fmt.Errorf("%w of %d bytes for a session: check that the client speaks ZooKeeper, and uses TLS only on a secure port", errRefused, size)
	}
	if err := frames.mendHelloLength(); err != nil {
		return nil, err
	}
	first, err := frames.next(1)
	if c.endPreauth(); err != nil {
		return nil, err
	}
	hello, err := proto.DecodeConnectRequest(first[0])
	if err != nil {
		return nil, fmt.Errorf("%w for a session: %w", errRefused, err)
	}
	c.countBytes(first)
	if c.port.IsDraining() || !c.port.admit(hello) {
		return nil, nil
	}
	if hello.Framing != (proto.Framing{}) {
		c.reframe(frames, hello.Framing)
	}
	return c.connect(hello, who)
}

func (c *conn) connect(hello proto.ConnectRequest, who *auth.Principal) (*chain.Client, error) {
	var serving offer
	var client *chain.Client
	err := chain.ErrStopped
	for errors.Is(err, chain.ErrStopped) {
		if serving = c.port.next(serving); serving.chain == nil || c.port.IsDraining() {
			c.port.metrics.ConnectionsNotServed.Add(1)
			return nil, nil
		}
		client, err = serving.chain.Connect(hello, who, c.out)
	}
	welcome := hello.Response()
	switch {
	case errors.Is(err, chain.ErrNoSession): // A welcome with no session tells the client that its own has expired.
	case err != nil:
		return nil, err
	default:
		welcome.Session, welcome.Password = client.Session, client.Password
		// A replica takes clients that know nothing of read-only mode, and they would not count it as connected.
		welcome.TimeoutMs, welcome.ReadOnly = int32(client.Timeout.Milliseconds()), serving.chain.IsReadOnly() && hello.ReadOnly
	}
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		return client, err
	}
	if client != nil {
		c.port.registerClient(c, client)
	}
	_, err = c.stream.Write(welcome.AppendFrame(nil))
	return client, err
}

// serveSession needs no deadline: a silent session expires, and that closes it.
func (c *conn) serveSession(client *chain.Client, frames *frameReader) error {
	c.out.Start(c.port.running.Go)
	// The session of a connection that is held back is renewed, so a dead machine must be noticed in another way.
	if socket, isTCP := c.socket.(*net.TCPConn); isTCP {
		if err := base.LimitRetransmission(socket, client.Timeout); err != nil {
			return err
		}
	}
	frames.receiveLarge = client.ReceiveLarge
	gone := func() bool { return peerGone(c.socket) }
	for {
		c.releaseLarge()
		burst, err := frames.next(maxBurst)
		if err != nil {
			return err
		}
		c.count(len(burst))
		c.countBytes(burst)
		if c.isDismissed.Load() {
			client.EndWithNextBurst(c.farewell())
		}
		if !client.Submit(burst, gone) {
			<-c.out.Closed()
			return nil
		}
	}
}

func (c *conn) count(frames int) {
	c.received.Add(int64(frames))
	c.port.received.Add(int64(frames))
}

// reserveLarge charges a large request to the budget that all connections share,
// from its first byte until the chain takes it and counts it instead.
func (c *conn) reserveLarge(size int) error {
	limits := &c.port.cfg.Network
	if limits.LargeRequest == 0 || size <= limits.LargeRequest {
		return nil
	}
	if c.port.largeBytes.Add(int64(size)) > limits.LargeRequestBytes {
		c.port.largeBytes.Add(-int64(size))
		c.port.metrics.LargeRequestsRejected.Add(1)
		return fmt.Errorf("%w of %d bytes, as large requests would pass largeRequestMaxBytes (%d): raise it, or send fewer at once",
			errRefused, size, limits.LargeRequestBytes)
	}
	c.reserved += int64(size)
	return nil
}

func (c *conn) releaseLarge() {
	if c.reserved > 0 {
		c.port.largeBytes.Add(-c.reserved)
		c.reserved = 0
	}
}
