package shell

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// retryPause is the time between two rounds of the servers.
const retryPause = 100 * time.Millisecond

func (s *Shell) isConnected() bool { return s.link != nil && !s.link.isLost() }

// connect does nothing while there is a connection. After a loss it resumes the session, if it can.
func (s *Shell) connect(ctx context.Context) error { return s.connectAsking(ctx, false) }

// connectToList is connect for a command that must know whether the server has pages.
// A new connection asks that along with its handshake, or its last credential.
func (s *Shell) connectToList(ctx context.Context) error { return s.connectAsking(ctx, true) }

func (s *Shell) connectAsking(ctx context.Context, asksFeatures bool) error {
	if s.isConnected() {
		return nil
	}
	conn, addr, err := s.dialAny(ctx, asksFeatures && s.SASL == nil && len(s.Credentials) == 0)
	if err != nil {
		return err
	}
	if err := s.logInBySASL(conn, addr); err != nil {
		conn.Close()
		return err
	}
	var lastZxid int64
	if s.link != nil {
		fmt.Fprintf(s.Err, "Reconnected, to %s. Watches must be set again.\n", addr)
		lastZxid = s.link.LastZxid
	}
	s.fired = base.NewSignal()
	s.link = newLink(addr, conn, s.printEvent)
	s.link.LastZxid = lastZxid
	for i, c := range s.Credentials {
		if err := s.sendCredential(ctx, c, asksFeatures && i == len(s.Credentials)-1); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shell) dialAny(ctx context.Context, asksFeatures bool) (*client.Conn, string, error) {
	for deadline := time.Now().Add(s.Wait); ; time.Sleep(retryPause) {
		conn, addr, err := client.DialFirst(s.Addrs, func(addr string) (*client.Conn, error) { return s.dial(ctx, addr, asksFeatures) })
		if err == nil {
			return conn, addr, nil
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return nil, "", failf(statusConnection, "%w; check --server and --tls, and whether 'paddock status' shows a quorum", err)
		}
	}
}

func (s *Shell) dial(ctx context.Context, addr string, asksFeatures bool) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if s.link != nil {
		hello := s.link.conn.Resume()
		hello.LastZxidSeen, hello.HasReadOnly, hello.ReadOnly = s.link.LastZxid, true, s.ReadOnly
		if conn, err := s.Dialer.Dial(ctx, addr, hello); !errors.Is(err, client.ErrSessionExpired) {
			return conn, err
		}
		fmt.Fprintln(s.Err, "The session has expired, with its ephemerals and watches. Opening another.")
		s.link = nil
	}
	dialer := s.Dialer
	dialer.AsksFeatures = asksFeatures
	return dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: int32(min(s.SessionTimeout.Milliseconds(), math.MaxInt32)), HasReadOnly: true, ReadOnly: s.ReadOnly})
}

// Close ends the session, if there is one. A later command opens another.
func (s *Shell) Close() {
	if s.link == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(s.Timeout, 5*time.Second))
	defer cancel()
	s.link.EndSession(ctx)
	s.link = nil
}

// doAll leaves refusals in the replies.
func (s *Shell) doAll(ctx context.Context, reqs []proto.Request) ([]client.Reply, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	replies := make([]client.Reply, 0, len(reqs))
	keep := func(reply client.Reply) error {
		replies = append(replies, reply)
		return nil
	}
	for _, req := range reqs {
		if err := s.link.Send(ctx, req, 0, keep); err != nil {
			return nil, err
		}
	}
	err := s.link.Wait(ctx)
	return replies, err
}

// do takes a refusal for an error.
func (s *Shell) do(ctx context.Context, req proto.Request) (client.Reply, error) {
	replies, err := s.doAll(ctx, []proto.Request{req})
	if err != nil {
		return client.Reply{}, err
	}
	return replies[0], refusal(req, replies[0].Code)
}

// query prints what render makes of the reply to req.
func (s *Shell) query(ctx context.Context, req proto.Request, render func(client.Reply) string) error {
	reply, err := s.do(ctx, req)
	if err != nil {
		return err
	}
	return s.println(render(reply))
}

// apply sends all of reqs, and returns the first refusal that is not among those allowed.
func (s *Shell) apply(ctx context.Context, reqs []proto.Request, allowed ...proto.Code) error {
	replies, err := s.doAll(ctx, reqs)
	for i := 0; i < len(replies) && err == nil; i++ {
		err = refusalUnless(reqs[i], replies[i], allowed...)
	}
	return err
}

// applySpooled sends writes until one gets a refusal that is not among those allowed.
func (s *Shell) applySpooled(ctx context.Context, writes *requestSpool, stage *progress, allowed ...proto.Code) error {
	return s.applyWrites(ctx, writes.each, stage, math.MaxInt, func(req proto.Request, reply client.Reply) error {
		return refusalUnless(req, reply, allowed...)
	})
}

// writeSource passes on writes in order, each with the number of znodes that it changes.
type writeSource func(use func(req proto.Request, znodes int32) error) error

// applyWrites sends writes, with at most batch znodes in flight, until judge fails for
// a reply. It adds those that have passed to the stage.
func (s *Shell) applyWrites(ctx context.Context, writes writeSource, stage *progress, batch int, judge func(proto.Request, client.Reply) error) error {
	defer stage.end()
	inFlight := 0
	err := writes(func(req proto.Request, znodes int32) error {
		if inFlight+int(znodes) > batch {
			if err := s.link.Wait(ctx); err != nil {
				return err
			}
		}
		inFlight += int(znodes)
		return s.link.Send(ctx, req, 0, func(reply client.Reply) error {
			if err := judge(req, reply); err != nil {
				return err
			}
			inFlight -= int(znodes)
			stage.add(int(znodes))
			return nil
		})
	})
	if err != nil {
		s.link.Abandon()
		return err
	}
	return s.link.Wait(ctx)
}

func (s *Shell) reconnect(*pflag.FlagSet) action {
	return func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			s.Close()
			return s.connect(ctx)
		}
		addrs, chroot, err := cli.ParseConnectString(args[0])
		if err != nil {
			return BadUsage(err)
		}
		s.Close()
		s.Addrs, s.Chroot = addrs, chroot
		s.Credentials, s.SASL = nil, nil // They were meant for other servers.
		return s.connect(ctx)
	}
}
