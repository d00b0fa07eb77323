package subtree

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const sessionTimeoutMs = 30_000

// Session is a session with the first server that answers.
type Session struct {
	Addr       string
	ctx        context.Context // That of [Use], which it does not outlive.
	pipeline   *client.Pipeline
	maxRequest int
}

// Use runs work in a session of its own.
func Use(ctx context.Context, servers client.Servers, work func(*Session) error) error {
	conn, addr, err := client.DialFirst(servers.Addrs, func(addr string) (*client.Conn, error) {
		return servers.Dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: sessionTimeoutMs})
	})
	if err != nil {
		return fmt.Errorf("%w; start the ensemble, or name it with --server", err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := &Session{Addr: addr, ctx: ctx, maxRequest: servers.MaxRequest}
	s.pipeline = client.NewPipeline(conn, func(client.Event) {}, func(cause error, unanswered string) error {
		return fmt.Errorf("lost %s: no reply about %s: %w", addr, unanswered, cause)
	})
	defer s.pipeline.EndSession(ctx)
	if err = s.prepare(servers.Credentials); err == nil {
		err = work(s)
	}
	return cmp.Or(ctx.Err(), err)
}

func (s *Session) prepare(credentials []client.Credential) error {
	for i, c := range credentials {
		reply, err := s.Do(c.Request())
		if err != nil {
			return fmt.Errorf("authenticate with %s: %w", s.Addr, err)
		}
		if reply.Code != proto.OK {
			return fmt.Errorf("%s answered credential %d with %v; write it as digest:user:password", s.Addr, i+1, reply.Code)
		}
	}
	_, err := s.Do(proto.Request{Op: proto.OpSync, Path: "/"}) // A follower may lag.
	return err
}

// Read returns a znode's data, or nil if it has none or cannot be read.
func (s *Session) Read(path string) ([]byte, error) {
	reply, err := s.Do(proto.Request{Op: proto.OpGetData, Path: path})
	return reply.Data, err
}

// Do sends one request. A refusal is the reply's code.
func (s *Session) Do(req proto.Request) (client.Reply, error) { return s.pipeline.Do(s.ctx, req) }

// each makes a request about every node, and handles the replies in order.
func (s *Session) each(nodes []*Node, request func(*Node) proto.Request, handle func(*Node, client.Reply)) error {
	for _, n := range nodes {
		req, replyBytes := request(n), 0
		if req.Op == proto.OpGetData {
			replyBytes = len(n.old.Data) // The best guess there is.
		}
		if err := s.pipeline.Send(s.ctx, req, replyBytes, func(reply client.Reply) error { handle(n, reply); return nil }); err != nil {
			return err
		}
	}
	return s.pipeline.Wait(s.ctx)
}

func read(op proto.Op) func(*Node) proto.Request {
	return func(n *Node) proto.Request { return proto.Request{Op: op, Path: n.Path} }
}
