package torture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// patience, in ticks, is shorter than many faults, so sessions move on while their requests are stuck.
const patience = 7

var (
	errMoved = errors.New("the session has moved")
	errLeft  = errors.New("the client has left its session")
)

// worker is what a session does. An error of its own is a broken promise.
type worker interface {
	// connected runs first on each connection.
	connected(s *session) error
	// step reports whether it has done the work once.
	step(s *session) (done bool, err error)
}

// session belongs to one goroutine, but for its atomics.
type session struct {
	name    string
	timeout time.Duration
	tick    time.Duration // The servers'.
	staysOn bool          // It has one server, and waits for that through an election.
	hello   proto.ConnectRequest
	conn    *client.Conn
	events  []client.Event // Those that came before the last reply, and are yet to be taken.

	done    atomic.Int64
	failure atomic.Value // A string.
}

func (s *session) run(ctx context.Context, w worker, addrs []string, first int) error {
	s.hello.TimeoutMs = int32(s.timeout.Milliseconds())
	for next := first; ctx.Err() == nil; next++ {
		addr := addrs[next%len(addrs)]
		err := s.work(ctx, w, addr)
		s.failure.Store(err.Error())
		_, isNetwork := errors.AsType[net.Error](err)
		switch {
		case errors.Is(err, context.Canceled):
			return nil
		case errors.Is(err, errLeft), errors.Is(err, client.ErrSessionExpired) && s.timeout == briefSession:
			s.hello.Session, s.hello.Password = 0, nil
		case !isNetwork && !client.IsHangUp(err) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, errMoved):
			return fmt.Errorf("at %s: %w", addr, err)
		}
		time.Sleep(s.tick / 10)
	}
	return nil
}

// work goes on through one connection until something fails.
func (s *session) work(ctx context.Context, w worker, addr string) error {
	handshake, cancel := context.WithTimeout(ctx, patience*s.tick)
	defer cancel()
	conn, err := client.Dial(handshake, addr, s.hello)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if s.conn, conn.Timeout = conn, patience*s.tick; s.staysOn {
		conn.Timeout = (longestFault + patience) * s.tick
	}
	s.hello.Session, s.hello.Password = conn.Handshake.Session, conn.Handshake.Password[:]
	for err = w.connected(s); err == nil; time.Sleep(s.tick / 5) {
		var done bool
		if done, err = w.step(s); done {
			s.done.Add(1)
		}
	}
	return err
}

// do fails unless the reply's code is OK or one of allowed.
func (s *session) do(req proto.Request, allowed ...proto.Code) (client.Reply, error) {
	if err := s.conn.Send(req); err != nil {
		return client.Reply{}, err
	}
	return s.receive(allowed...)
}

func (s *session) receive(allowed ...proto.Code) (client.Reply, error) {
	reply, err := s.conn.Receive()
	switch {
	case err != nil:
		return reply, err
	case reply.Code == proto.SessionMoved:
		return reply, errMoved
	case reply.Code == proto.SessionExpired:
		return reply, client.ErrSessionExpired
	case reply.Code != proto.OK && !slices.Contains(allowed, reply.Code):
		return reply, fmt.Errorf("opcode %d was refused: %v", reply.Op, reply.Code)
	case reply.Zxid < s.hello.LastZxidSeen:
		return reply, fmt.Errorf("the zxid went back from %#x to %#x, in a reply to opcode %d", s.hello.LastZxidSeen, reply.Zxid, reply.Op)
	}
	s.hello.LastZxidSeen, s.events = reply.Zxid, append(s.events, s.conn.Events()...)
	return reply, nil
}

func (s *session) takeEvents() (events []client.Event) {
	events, s.events = s.events, nil
	return events
}

// ensure creates a znode unless it exists.
func (s *session) ensure(path string) error {
	_, err := s.do(proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()}, proto.NodeExists)
	return err
}
