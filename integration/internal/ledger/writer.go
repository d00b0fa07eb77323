package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	inFlight    = 32
	redialPause = 5 * time.Millisecond
)

// errBroken marks a broken promise, as against a connection that failed.
var errBroken = errors.New("the ledger does not balance")

// writer belongs to one goroutine while it runs.
type writer struct {
	folder string
	sent   int32 // The highest write that may have reached a server.
	// durable is the highest write that was acknowledged or seen by a read.
	durable  int32
	zxids    map[int32]int64 // Of the latest acknowledged writes.
	lastZxid int64
	total    *atomic.Int64
	pause    time.Duration // After each inFlight writes.
}

func (w *writer) run(ctx context.Context, addrs []string, first int) error {
	for next := first; ctx.Err() == nil; next++ {
		addr := addrs[next%len(addrs)]
		if err := w.session(ctx, addr); errors.Is(err, errBroken) {
			return fmt.Errorf("at %s: %w", addr, err)
		}
		time.Sleep(redialPause)
	}
	return nil
}

// session writes until something fails.
func (w *writer) session(ctx context.Context, addr string) error {
	conn, err := client.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: 30_000})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	version, err := w.audit(conn)
	if err != nil {
		return err
	}
	sentEarlier := w.sent
	for next := version + 1; ; {
		for ; next <= w.durable+inFlight; next++ {
			if next%inFlight == 0 {
				time.Sleep(w.pause)
			}
			w.sent = max(w.sent, next)
			if err := conn.Send(w.request(next)); err != nil {
				return err
			}
		}
		reply, err := conn.Receive()
		if err != nil {
			return err
		}
		if err := w.record(reply, sentEarlier); err != nil {
			return err
		}
	}
}

func (w *writer) child(n int32) string { return w.folder + "/" + strconv.Itoa(int(n)) }

// data varies in length, so that records end anywhere in a disk block.
func (w *writer) data(n int32) []byte { return bytes.Repeat([]byte(w.child(n)), 1+int(n%23)) }

func (w *writer) request(n int32) proto.Request {
	parts := []proto.Request{
		{Op: proto.OpSetData, Path: w.folder, Version: n - 1},
		{Op: proto.OpCreate, Path: w.child(n), Data: w.data(n), ACL: acl.Open.Entries()},
	}
	if n > KeptChildren {
		parts = append(parts, proto.Request{Op: proto.OpDelete, Path: w.child(n - KeptChildren)})
	}
	return proto.Request{Op: proto.OpMulti, Parts: parts}
}

// record takes the reply to the write after the last durable one.
func (w *writer) record(reply client.Reply, sentEarlier int32) error {
	n := w.durable + 1
	switch {
	case reply.Code == proto.SessionExpired:
		return client.ErrSessionExpired
	case len(reply.Parts) > 0 && reply.Parts[0].Code == proto.BadVersion && n <= sentEarlier:
		return errors.New("an earlier connection's copy of this write came first")
	case len(reply.Parts) == 0 || reply.Parts[0].Op == proto.OpError:
		return fmt.Errorf("%w: %s was refused: %+v", errBroken, w.child(n), reply)
	}
	zxid := reply.Parts[0].Stat.Mzxid
	if zxid <= w.lastZxid {
		return fmt.Errorf("%w: %s got zxid %#x, after %#x", errBroken, w.child(n), zxid, w.lastZxid)
	}
	w.durable, w.lastZxid, w.zxids[n] = n, zxid, zxid
	delete(w.zxids, n-KeptChildren)
	w.total.Add(1)
	return nil
}

// audit checks the folder against the record, and returns its version.
func (w *writer) audit(conn *client.Conn) (int32, error) {
	if _, err := conn.Do(proto.Request{Op: proto.OpSync, Path: w.folder}); err != nil { // A follower may lag.
		return 0, err
	}
	for {
		before, err := w.version(conn)
		if err != nil {
			return 0, err
		}
		nodes, walkErr := conn.Walk(w.folder)
		after, err := w.version(conn)
		if err != nil {
			return 0, err
		}
		if before != after {
			continue // Writes from an earlier connection are still landing.
		}
		if walkErr != nil {
			return 0, fmt.Errorf("%w: %w", errBroken, walkErr)
		}
		if err := w.balance(after, nodes); err != nil {
			return 0, fmt.Errorf("%w: %w", errBroken, err)
		}
		w.durable = after
		return after, nil
	}
}

func (w *writer) version(conn *client.Conn) (int32, error) {
	reply, err := conn.Do(proto.Request{Op: proto.OpExists, Path: w.folder})
	switch {
	case err != nil:
		return 0, err
	case reply.Code == proto.SessionExpired:
		return 0, client.ErrSessionExpired
	case reply.Code != proto.OK:
		return 0, fmt.Errorf("%w: %s: %v", errBroken, w.folder, reply.Code)
	}
	return reply.Stat.Version, nil
}

func (w *writer) balance(version int32, nodes map[string]client.Node) error {
	children := min(version, KeptChildren)
	switch {
	case version < w.durable:
		return fmt.Errorf("%s holds %d writes, but %d were acknowledged or read", w.folder, version, w.durable)
	case version > w.sent:
		return fmt.Errorf("%s holds %d writes, but only %d were sent", w.folder, version, w.sent)
	case len(nodes) != int(children)+1:
		return fmt.Errorf("%s has %d children after %d writes", w.folder, len(nodes)-1, version)
	}
	for n := version - children + 1; n <= version; n++ {
		node := nodes[w.child(n)]
		if !bytes.Equal(node.Data, w.data(n)) {
			return fmt.Errorf("%s holds %q", w.child(n), node.Data)
		}
		if zxid, acked := w.zxids[n]; acked && node.Stat.Czxid != zxid {
			return fmt.Errorf("%s has zxid %#x, but was acknowledged with %#x", w.child(n), node.Stat.Czxid, zxid)
		}
	}
	return nil
}
