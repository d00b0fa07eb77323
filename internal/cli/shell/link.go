package shell

import (
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// link is a connection that pings, and passes on events while no command runs.
type link struct {
	*client.Pipeline
	addr string
	conn *client.Conn
}

func newLink(addr string, conn *client.Conn, onEvent func(client.Event)) *link {
	l := &link{addr: addr, conn: conn}
	l.Pipeline = client.NewPipeline(conn, onEvent, func(cause error, _ string) error {
		return l.failure(cause, "a write may or may not have been made, and one over jute.maxbuffer ends this way")
	})
	return l
}

func (l *link) failure(cause error, consequence string) error {
	return failf(statusConnection, "lost the connection to %s (%w); %s", l.addr, cause, consequence)
}

func (l *link) isLost() bool {
	select {
	case <-l.Lost():
		return true
	default:
		return false
	}
}
