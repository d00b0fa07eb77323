package bench

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	rootPrefix    = "paddock-bench-"
	nameSize      = 8 // One width, so that a name can be patched into a frame.
	setUpInFlight = 500
)

func znodeName(i int) string { return fmt.Sprintf("%0*d", nameSize, i) }

// createZnodes creates a sequential root, which no other run shares, and the znodes in it.
func (l *Load) createZnodes(ctx context.Context) error {
	session, err := l.cfg.Dial(ctx, l.cfg.Servers[0])
	if err != nil {
		return err
	}
	defer session.EndSession()
	open := acl.Open.Entries()
	reply, err := session.Do(proto.Request{Op: proto.OpCreate, Path: path.Join(l.cfg.Parent, rootPrefix), ACL: open, Mode: proto.PersistentSequential})
	if err != nil {
		return err
	}
	if reply.Code != proto.OK {
		return fmt.Errorf("cannot create a znode in %s: %v; choose a parent that exists, and that anyone may write to", l.cfg.Parent, reply.Code)
	}
	l.root = reply.Path
	values := NewValues(l.cfg.ValueSize)
	for first := 0; first < l.cfg.Znodes && ctx.Err() == nil; first += setUpInFlight {
		err := Pipe(session, min(setUpInFlight, l.cfg.Znodes-first), setUpInFlight, func(i int) proto.Request {
			return proto.Request{Op: proto.OpCreate, Path: l.root + "/" + znodeName(first+i), Data: values.Next(), ACL: open}
		})
		if client.IsHangUp(err) {
			return fmt.Errorf("create the znodes: %w; a server hangs up on a value above its jute.maxbuffer", err)
		} else if err != nil {
			return fmt.Errorf("create the znodes: %w", err)
		}
	}
	return ctx.Err()
}

// deleteZnodes deletes the root and its children, through any server that answers.
func (l *Load) deleteZnodes() (err error) {
	for _, addr := range l.cfg.Servers {
		var session *client.Conn
		if session, err = l.cfg.Dial(context.Background(), addr); err == nil {
			return EndWithDirectories(session, l.root)
		}
	}
	return err
}

// EndWithDirectories deletes each of dirs that exists, and then ends the session. Their children must have none of their own.
func EndWithDirectories(session *client.Conn, dirs ...string) error {
	ctx := context.Background() // An interrupted run is cleared away too.
	p := client.NewPipeline(session, func(client.Event) {}, func(cause error, _ string) error { return cause })
	defer p.EndSession(ctx)
	remove := func(target string) error {
		return p.Send(ctx, proto.Request{Op: proto.OpDelete, Path: target, Version: proto.AnyVersion}, 0, func(reply client.Reply) error {
			if reply.Code != proto.OK {
				return fmt.Errorf("%s: the server answered %v", target, reply.Code)
			}
			return nil
		})
	}
	_, err := p.Do(ctx, proto.Request{Op: proto.OpSync, Path: "/"})
	for i := 0; i < len(dirs) && err == nil; i++ {
		_, err = p.List(ctx, client.Listing{Path: dirs[i]}, func(name []byte) error { return remove(dirs[i] + "/" + string(name)) })
		if refused, ok := errors.AsType[*client.RefusedError](err); ok && refused.Code == proto.NoNode {
			err = nil
		} else if err == nil {
			err = remove(dirs[i])
		}
	}
	if err != nil {
		return err
	}
	return p.Wait(ctx)
}
