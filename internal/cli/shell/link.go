package shell

import (
	"context"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// batchSize is how many requests are in flight at most.
const batchSize = 256

// link is a connection that pings, and passes on events while no command runs.
type link struct {
	addr       string
	conn       *client.Conn
	sending    sync.Mutex
	replies    chan client.Reply
	unanswered int           // Above 0 between commands only if one was interrupted.
	lost       chan struct{} // Closed once cause is set.
	cause      error
}

func newLink(addr string, conn *client.Conn, onEvent func(client.Event)) *link {
	l := &link{addr: addr, conn: conn, replies: make(chan client.Reply, batchSize), lost: make(chan struct{})}
	conn.Timeout = time.Duration(conn.Handshake.TimeoutMs) * time.Millisecond
	go func() {
		defer close(l.lost)
		defer conn.Close()
		l.cause = conn.Listen(func(reply client.Reply) {
			if reply.Op != proto.OpPing && reply.Op != 0 {
				l.replies <- reply
			}
		}, onEvent)
	}()
	go func() {
		for {
			select {
			case <-l.lost:
				return
			case <-time.After(conn.Timeout / 3):
				l.send(proto.Request{Op: proto.OpPing})
			}
		}
	}()
	return l
}

func (l *link) send(reqs ...proto.Request) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.conn.Send(reqs...) // What fails a send fails the listener too.
}

// exchange takes at most batchSize requests.
func (l *link) exchange(ctx context.Context, reqs ...proto.Request) ([]client.Reply, error) {
	if _, err := l.collect(ctx); err != nil {
		return nil, err
	}
	l.unanswered = len(reqs)
	l.send(reqs...)
	return l.collect(ctx)
}

func (l *link) collect(ctx context.Context) (replies []client.Reply, _ error) {
	for l.unanswered > 0 {
		select {
		case reply := <-l.replies:
			replies, l.unanswered = append(replies, reply), l.unanswered-1
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.lost:
			if len(l.replies) == 0 {
				return nil, l.failure("a write may or may not have been made, and one over jute.maxbuffer ends this way")
			}
		}
	}
	return replies, ctx.Err()
}

func (l *link) failure(consequence string) error {
	return failf(statusConnection, "lost the connection to %s (%w); %s", l.addr, l.cause, consequence)
}

func (l *link) isLost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}
