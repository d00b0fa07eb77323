package shell

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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
func (s *Shell) connect(ctx context.Context) error {
	if s.isConnected() {
		return nil
	}
	conn, addr, err := s.dialAny(ctx)
	if err != nil {
		return err
	}
	if err := s.logInBySASL(conn, addr); err != nil {
		conn.Close()
		return err
	}
	if s.link != nil {
		fmt.Fprintf(s.Err, "Reconnected, to %s. Watches must be set again.\n", addr)
	}
	s.fired = base.NewSignal()
	s.link = newLink(addr, conn, s.printEvent)
	for _, c := range s.Credentials {
		if err := s.sendCredential(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shell) dialAny(ctx context.Context) (*client.Conn, string, error) {
	for deadline := time.Now().Add(s.Wait); ; time.Sleep(retryPause) {
		conn, addr, err := client.DialFirst(s.Addrs, func(addr string) (*client.Conn, error) { return s.dial(ctx, addr) })
		if err == nil {
			return conn, addr, nil
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return nil, "", failf(statusConnection, "%w; check --server and --tls, and whether 'paddock status' shows a quorum", err)
		}
	}
}

func (s *Shell) dial(ctx context.Context, addr string) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if s.link != nil {
		hello := s.link.conn.Resume()
		hello.LastZxidSeen, hello.HasReadOnly, hello.ReadOnly = s.lastZxid, true, s.ReadOnly
		if conn, err := s.Dialer.Dial(ctx, addr, hello); !errors.Is(err, client.ErrSessionExpired) {
			return conn, err
		}
		fmt.Fprintln(s.Err, "The session has expired, with its ephemerals and watches. Opening another.")
		s.link, s.lastZxid = nil, 0
	}
	return s.Dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: int32(min(s.SessionTimeout.Milliseconds(), math.MaxInt32)), HasReadOnly: true, ReadOnly: s.ReadOnly})
}

// Close ends the session, if there is one. A later command opens another.
func (s *Shell) Close() {
	if s.link == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(s.Timeout, 5*time.Second))
	defer cancel()
	_, _ = s.link.exchange(ctx, proto.Request{Op: proto.OpCloseSession}) // Otherwise it expires.
	s.link.conn.Close()
	<-s.link.lost
	s.link, s.lastZxid = nil, 0
}

// doAll leaves refusals in the replies.
func (s *Shell) doAll(ctx context.Context, reqs []proto.Request) (all []client.Reply, _ error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(reqs, batchSize) {
		replies, err := s.link.exchange(ctx, batch...)
		if err != nil {
			return nil, err
		}
		all, s.lastZxid = append(all, replies...), max(s.lastZxid, replies[len(replies)-1].Zxid)
	}
	return all, nil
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

// apply stops after the first batch with a refusal that is not among those allowed.
func (s *Shell) apply(ctx context.Context, reqs []proto.Request, allowed ...proto.Code) error {
	for batch := range slices.Chunk(reqs, batchSize) {
		replies, err := s.doAll(ctx, batch)
		if err != nil {
			return err
		}
		for i, reply := range replies {
			if req, code := reply.Refusal(batch[i]); code != proto.OK && !slices.Contains(allowed, code) {
				return refusal(req, code)
			}
		}
	}
	return nil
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
