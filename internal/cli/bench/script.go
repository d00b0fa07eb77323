package bench

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/client"
)

// Script appends the frame of a connection's next request, with any xid, and says what reply is due.
type Script func(b []byte) ([]byte, Expected)

// Expected is what can be known of a right reply without decoding it. A multi that
// failed has the code OK, so only its size gives it away.
type Expected struct {
	BodySize     int
	Slack        int  // The body may be this much longer.
	FollowsEvent bool // One watch event comes before it. Otherwise none may.
}

func (e Expected) allows(bodySize, events int) bool {
	return bodySize >= e.BodySize && bodySize <= e.BodySize+e.Slack && events <= 1 && e.FollowsEvent == (events == 1)
}

func (e Expected) String() string {
	size := fmt.Sprint(headerSize + e.BodySize)
	if e.Slack > 0 {
		size += fmt.Sprint(" to ", headerSize+e.BodySize+e.Slack)
	}
	if e.FollowsEvent {
		return size + " bytes after an event"
	}
	return size + " bytes"
}

// Run begins to send each script on the idle session of the same index. The load then owns the sessions.
func Run(sessions []*client.Conn, scripts []Script, inFlight int) *Load {
	l := &Load{}
	for i, session := range sessions {
		l.conns = append(l.conns, newConn(session, scripts[i], inFlight))
	}
	l.run()
	return l
}
