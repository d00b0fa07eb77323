//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// reconfigurer changes the membership. Each change names the version that it replaces,
// so one whose reply was lost cannot land in a later round.
type reconfigurer struct {
	addrs    []string
	changing sync.WaitGroup // The rest belongs to the change, while that runs.

	calls   int
	isOpen  bool  // A change may be in force, or still land.
	from    int64 // The version that it replaces.
	changed bool  // It is known to have been made.
}

func peerAddress(id int, role string) string { return host(id) + ":2888:3888:" + role }

// members returns the server lines under a fault, or with none, of five voters.
func members(f fault) string {
	var lines []string
	for id := 1; id <= serverCount; id++ {
		role := "participant"
		if slices.Contains(f.Targets, id) {
			if role = "observer"; f.Kind == faultRemove {
				continue
			}
		}
		lines = append(lines, fmt.Sprintf("server.%d=%s;%s:%s", id, peerAddress(id, role), host(id), clientPort))
	}
	return strings.Join(lines, ",")
}

// change makes f's membership and later undoes it, as far as the other faults allow.
func (r *reconfigurer) change(ctx context.Context, f *fault) {
	r.changed = false
	r.changing.Go(func() {
		end := time.Now().Add(f.For)
		for range serverCount {
			if r.changed = r.changed || r.shrink(ctx, f) == nil; r.isOpen {
				break
			}
		}
		time.Sleep(time.Until(end))
		_ = r.restore(ctx) // The end of the round insists on it.
	})
}

func (r *reconfigurer) shrink(ctx context.Context, f *fault) error {
	return r.withMembership(ctx, func(conn *client.Conn, _ string, version int64) error {
		r.isOpen, r.from = true, version
		return reconfig(conn, members(*f), version)
	})
}

// restore returns nil once all five vote, for good.
func (r *reconfigurer) restore(ctx context.Context) error {
	if !r.isOpen {
		return nil
	}
	return r.withMembership(ctx, func(conn *client.Conn, text string, version int64) (err error) {
		isWhole := strings.Count(text, ":participant") == serverCount
		if r.changed = r.changed || !isWhole; !isWhole || version == r.from {
			err = reconfig(conn, members(fault{}), version)
		}
		r.isOpen = err != nil
		return err
	})
}

// withMembership reads it in a new session, on the next server.
func (r *reconfigurer) withMembership(ctx context.Context, use func(conn *client.Conn, text string, version int64) error) error {
	r.calls++
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := client.Dial(ctx, r.addrs[r.calls%len(r.addrs)], proto.ConnectRequest{TimeoutMs: 10_000})
	if err != nil {
		return err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	reply, err := do(conn, proto.Request{Op: proto.OpGetData, Path: "/zookeeper/config"})
	text, hex, _ := strings.Cut(string(reply.Data), "version=")
	version, parseErr := strconv.ParseInt(hex, 16, 64)
	if err := errors.Join(err, parseErr); err != nil {
		return err
	}
	return use(conn, text, version)
}

func reconfig(conn *client.Conn, members string, from int64) error {
	_, err := do(conn, proto.Request{Op: proto.OpReconfig, Reconfig: &proto.Reconfig{Members: []byte(members), FromVersion: from}})
	return err
}

// do takes a refusal for an error.
func do(conn *client.Conn, req proto.Request) (client.Reply, error) {
	reply, err := conn.Do(req)
	if err == nil && reply.Code != proto.OK {
		err = fmt.Errorf("opcode %d on %q: %v", req.Op, req.Path, reply.Code)
	}
	return reply, err
}
