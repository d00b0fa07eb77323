package subtree

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/proto"
)

const (
	batchSize        = 64
	sessionTimeoutMs = 30_000
)

// Session is a session with the first server that answers. It does not ping,
// so it must not stand idle.
type Session struct {
	Addr    string
	conn    *client.Conn
	servers client.Servers
}

// Use runs work in a session of its own.
func Use(ctx context.Context, servers client.Servers, work func(*Session) error) error {
	s, err := dial(ctx, servers)
	if err != nil {
		return err
	}
	defer s.conn.Close()
	defer context.AfterFunc(ctx, func() { s.conn.Close() })()
	if err = s.prepare(servers.Credentials); err == nil {
		err = work(s)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	_, _ = s.conn.Do(proto.Request{Op: proto.OpCloseSession}) // Otherwise it expires.
	return err
}

func dial(ctx context.Context, servers client.Servers) (*Session, error) {
	var failures []string
	for _, addr := range servers.Addrs {
		conn, err := servers.Dialer.Dial(ctx, addr, proto.Hello{TimeoutMs: sessionTimeoutMs})
		if err == nil {
			return &Session{addr, conn, servers}, nil
		}
		failures = append(failures, err.Error())
	}
	return nil, fmt.Errorf("no server gave a session (%s); start the ensemble, or name it with --server", strings.Join(failures, "; "))
}

func (s *Session) prepare(credentials []client.Credential) error {
	for i, c := range credentials {
		reply, err := s.conn.Do(c.Request())
		if err != nil {
			return fmt.Errorf("authenticate with %s: %w", s.Addr, err)
		}
		if reply.Code != proto.OK {
			return fmt.Errorf("%s answered credential %d with %v; write it as digest:user:password", s.Addr, i+1, reply.Code)
		}
	}
	_, err := s.conn.DoAll([]proto.Request{{Op: proto.OpSync, Path: "/"}}) // A follower may lag.
	return err
}

// Read returns a znode's data, or nil if it has none or cannot be read.
func (s *Session) Read(path string) ([]byte, error) {
	reply, err := s.conn.Do(proto.Request{Op: proto.OpGetData, Path: path})
	return reply.Data, err
}

// each makes a request about every node, in batches, and passes on the replies in order.
func (s *Session) each(nodes []*Node, request func(*Node) proto.Request, handle func(*Node, client.Reply)) error {
	for batch := range slices.Chunk(nodes, batchSize) {
		reqs := make([]proto.Request, len(batch))
		for i, n := range batch {
			reqs[i] = request(n)
		}
		replies, err := s.conn.DoAll(reqs)
		if err != nil {
			return fmt.Errorf("lost %s: %w", s.Addr, err)
		}
		for i, n := range batch {
			handle(n, replies[i])
		}
	}
	return nil
}

// Compare sets each node's state from what is live.
func (c *Copy) Compare(s *Session) error {
	read := func(op proto.Op) func(*Node) proto.Request {
		return func(n *Node) proto.Request { return proto.Request{Op: op, Path: n.Path} }
	}
	if err := s.each(c.Nodes, read(proto.OpGetData), (*Node).compareData); err != nil {
		return err
	}
	return s.each(c.In(Same, Different), read(proto.OpGetACL), (*Node).compareACL)
}

func (n *Node) compareData(reply client.Reply) {
	stat := reply.Stat
	switch {
	case reply.Code == proto.NoNode:
		n.State = Missing
	case n.isAncestor:
		n.State = Same
	case reply.Code != proto.OK:
		n.State = Unreadable
	case stat.EphemeralOwner != 0:
		n.State = Taken
	case bytes.Equal(reply.Data, n.old.Data) && (reply.Data == nil) == (n.old.Data == nil):
		n.State = Same
	default:
		n.State, n.dataDiffers = Different, true
	}
	// Clients see creates plus deletes, but sequence numbers count creates alone.
	n.live = counters{stat.Version, stat.AVersion, int32((int64(stat.CVersion) + int64(stat.NumChildren)) / 2)}
}

func (n *Node) compareACL(reply client.Reply) {
	switch {
	case reply.Code == proto.NoNode:
		n.State, n.live = Missing, counters{}
	case reply.Code != proto.OK:
		n.State = Unreadable
	case !slices.EqualFunc(n.old.ACL.Entries(), reply.ACL, looksLike):
		n.State, n.aclDiffers = Different, true
	}
}

// looksLike allows for the password hash that only a znode's admin is shown.
func looksLike(stored, shown acl.Entry) bool {
	if user, _, _ := strings.Cut(stored.ID, ":"); stored.Scheme == "digest" && shown.ID == user+":x" {
		stored.ID = shown.ID
	}
	return stored == shown
}

// Apply creates what [Copy.Compare] found missing and, with overwrite, resets
// what it found different. It calls progress after each write. A refusal is no
// error: it is a node's state.
func (c *Copy) Apply(s *Session, overwrite bool, progress func()) error {
	write := func(nodes []*Node, request func(*Node) proto.Request, done func(*Node)) error {
		return s.each(nodes, request, func(n *Node, reply client.Reply) {
			progress()
			if reply.Code == proto.OK {
				done(n)
			} else {
				n.State, n.Refusal = Refused, reply.Code
			}
		})
	}
	if overwrite { // ACLs go first, so that old data never shows under a wider one.
		wrongACL := slices.DeleteFunc(c.In(Different), func(n *Node) bool { return !n.aclDiffers })
		if err := write(wrongACL, (*Node).setACL, (*Node).noteSetACL); err != nil {
			return err
		}
		if err := write(c.In(Different), (*Node).setData, (*Node).noteSetData); err != nil {
			return err
		}
	}
	var empty []*Node
	create := func(n *Node) proto.Request {
		req := n.create()
		if s.servers.TakeOnlyBySet(req) {
			req.Data, empty = nil, append(empty, n)
		}
		return req
	}
	if err := write(c.In(Missing), create, (*Node).noteCreate); err != nil {
		return err
	}
	empty = slices.DeleteFunc(empty, func(n *Node) bool { return n.State != Created })
	return write(empty, (*Node).setData, func(n *Node) { n.live.version++ })
}

func (n *Node) setACL() proto.Request {
	return proto.Request{Op: proto.OpSetACL, Path: n.Path, ACL: n.old.ACL.Entries(), Version: n.live.aclVersion}
}

func (n *Node) noteSetACL() {
	n.live.aclVersion++
	if !n.dataDiffers {
		n.State = Overwritten
	}
}

func (n *Node) setData() proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: n.Path, Data: n.old.Data, Version: n.live.version}
}

func (n *Node) noteSetData() {
	n.live.version++
	n.State = Overwritten
}

func (n *Node) create() proto.Request {
	req := proto.Request{Op: proto.OpCreate, Path: n.Path, Data: n.old.Data, ACL: n.old.ACL.Entries()}
	req.Mode, req.TTLMs = n.old.Mode()
	switch req.Mode {
	case proto.Container:
		req.Op = proto.OpCreateContainer
	case proto.TTL:
		req.Op = proto.OpCreateTTL
	}
	return req
}

func (n *Node) noteCreate() {
	n.State = Created
	n.parent.live.sequence++
}
