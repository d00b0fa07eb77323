package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// FlushPath is an ephemeral znode that asks the shipper to hurry. A znode
	// reaches it under any leader, and even if it has no client port.
	FlushPath = tree.SystemPath + "/paddock-flush"
	// FlushInterval is how often a shipper ships, at least, while FlushPath has data.
	FlushInterval = time.Second

	// askAfter is when Flush creates FlushPath. With a quick shipper, it never does.
	askAfter     = FlushInterval * 3 / 2
	pollInterval = 200 * time.Millisecond
	replyTimeout = 5 * time.Second
)

// Flushed says that a bucket holds a timeline up to Zxid, at least.
type Flushed struct {
	Bucket   string `json:"bucket"`
	Timeline int    `json:"timeline"`
	Zxid     Zxid   `json:"zxid"`
}

// Flush returns once b can restore all that the cluster at servers had committed
// when Flush was called. It outlasts elections and outages, until ctx ends.
func Flush(ctx context.Context, b *Bucket, dialer client.Dialer, servers []string) (Flushed, error) {
	if len(servers) == 0 {
		return Flushed{}, errors.New("the settings give no client port; name a server with --server host:port")
	}
	f := &flush{bucket: b, dialer: dialer, servers: servers, began: time.Now()}
	defer f.close()
	var lastErr error
	for {
		err := f.step(ctx)
		if err == nil {
			return Flushed{b.String(), f.identity.Timeline, f.target}, nil
		}
		if isPermanent(err) {
			return Flushed{}, err
		}
		if ctx.Err() == nil || lastErr == nil {
			lastErr = err
		}
		if base.Sleep(ctx, pollInterval) != nil {
			return Flushed{}, fmt.Errorf("%w: %w", context.Cause(ctx), lastErr)
		}
	}
}

var errOtherHistory = errors.New("the server does not ship to this bucket")

func isPermanent(err error) bool {
	return errors.Is(err, errOtherHistory) || errors.Is(err, objectstore.ErrDenied) || errors.Is(err, objectstore.ErrNoBucket)
}

type flush struct {
	bucket  *Bucket
	dialer  client.Dialer
	servers []string
	began   time.Time

	conn     *client.Conn // Nil between connections.
	identity Identity
	target   Zxid // Zero until a server has answered.
}

// step returns nil once the flush is done, and otherwise what it waits for.
func (f *flush) step(ctx context.Context) error {
	latest, tip, err := f.bucketTip(ctx)
	if err != nil {
		return err
	}
	if f.target == 0 {
		if err := f.chooseTarget(ctx, latest, tip); err != nil {
			return err
		}
	}
	switch {
	case latest.ID == f.identity.ID && tip >= f.target:
		_, err := f.bucket.PlanRestore(ctx, latest, Target{})
		return err
	case latest.ID == f.identity.ID, latest.ID == "":
	case latest.Cluster != f.identity.Cluster, latest.Timeline >= f.identity.Timeline:
		return fmt.Errorf("%w: it is on timeline %d of cluster %s, and %s has another, timeline %d of cluster %s; check bucket.url and --server",
			errOtherHistory, f.identity.Timeline, f.identity.Cluster, f.bucket, latest.Timeline, latest.Cluster)
	}
	if time.Since(f.began) > askAfter {
		f.requestFlush(ctx)
	}
	return fmt.Errorf("%s is at %s, short of %s; see zk_bucket_state in the servers' mntr, and the shipper's log", f.bucket, tip, f.target)
}

// bucketTip returns the zero timeline if the bucket has none yet.
func (f *flush) bucketTip(ctx context.Context) (latest Timeline, tip Zxid, err error) {
	if latest, err = f.bucket.Latest(ctx); err == nil {
		tip, err = f.bucket.Tip(ctx, latest)
	}
	if errors.Is(err, ErrNoTimeline) {
		err = nil
	}
	return latest, tip, err
}

// chooseTarget opens a session, which is a write. That proves that the server has a
// quorum, and gives a zxid above all that was committed, the tip just seen included.
func (f *flush) chooseTarget(ctx context.Context, latest Timeline, tip Zxid) error {
	synced, err := f.do(ctx, proto.Request{Op: proto.OpSync, Path: "/"})
	if err != nil {
		return err
	}
	znode, err := f.do(ctx, proto.Request{Op: proto.OpGetData, Path: tree.IdentityPath})
	if err != nil {
		return err
	}
	if f.identity, err = ParseIdentity(znode.Data); err != nil {
		return fmt.Errorf("the cluster has no valid %s, so no server ships it; set bucket.url on a Paddock server", tree.IdentityPath)
	}
	committed := Zxid(synced.Zxid)
	if latest.ID != f.identity.ID {
		tip = 0
	}
	if tip > committed {
		return fmt.Errorf("%w: %s is at %s, ahead of the server at %s, whose disk is an old copy; its log has the remedy",
			errOtherHistory, f.bucket, tip, committed)
	}
	// Only a bucket that moves shows that this history is the one being shipped.
	f.target = max(committed, tip+1)
	return nil
}

// requestFlush can fail without harm: the shipper's own interval then does the work.
func (f *flush) requestFlush(ctx context.Context) {
	if reply, err := f.do(ctx, proto.Request{Op: proto.OpExists, Path: FlushPath}); err == nil && reply.Code == proto.NoNode {
		_, _ = f.do(ctx, proto.Request{
			Op: proto.OpCreate, Path: FlushPath, Data: []byte("paddock bucket flush"), Mode: proto.Ephemeral, ACL: acl.Open.Entries(),
		})
	}
}

func (f *flush) do(ctx context.Context, req proto.Request) (client.Reply, error) {
	if f.conn == nil {
		if err := f.dial(ctx); err != nil {
			return client.Reply{}, err
		}
	}
	conn := f.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, err := conn.Do(req)
	if err == nil && req.Op == proto.OpSync && reply.Code != proto.OK {
		err = fmt.Errorf("the server answered a sync with %s", reply.Code)
	}
	if err != nil {
		conn.Close()
		f.conn = nil
	}
	return reply, err
}

func (f *flush) dial(ctx context.Context) error {
	var first error
	for _, server := range f.servers {
		attempt, cancel := context.WithTimeout(ctx, replyTimeout)
		conn, err := f.dialer.Dial(attempt, server, proto.ConnectRequest{TimeoutMs: int32(2 * replyTimeout.Milliseconds())})
		cancel()
		if err == nil {
			conn.Timeout, f.conn = replyTimeout, conn
			return nil
		}
		first = cmp.Or(first, err)
	}
	return fmt.Errorf("no server of %q took a session (%w), so what is committed is unknown; "+
		"name one with --server, or if all have stopped, look for the seal in 'paddock bucket status'", f.servers, first)
}

// close ends the session. It waits only briefly, as it would expire by itself.
func (f *flush) close() {
	if f.conn != nil {
		f.conn.Timeout = time.Second
		f.conn.EndSession()
	}
}
