package differential

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// request is a request and what is done to its frame.
type request struct {
	proto.Request
	cut              int    // Bytes dropped from the end.
	extra            []byte // Bytes added to the end.
	eventsInAnyOrder bool
}

func plain(req proto.Request) request { return request{Request: req} }

func (req request) encode(conn *client.Conn) []byte {
	frame := conn.Encode(req.Request)
	return jute.Close(append(frame[:len(frame)-req.cut], req.extra...), 0)
}

func (req request) bodySize() int {
	const lengthSize = 4
	return len(req.AppendFrame(nil)) - lengthSize - proto.RequestHeaderSize
}

func (req request) String() string {
	parts := make([]request, len(req.Parts))
	for i, part := range req.Parts {
		parts[i] = plain(part)
	}
	return fmt.Sprintf("\n\top %d %q data=%.60q acl=%v mode=%d version=%d ttl=%d watch=%t kind=%d watches=%+v cut=%d extra=%x parts=%v",
		req.Op, req.Path, req.Data, req.ACL, req.Mode, req.Version, req.TTLMs, req.Watch, req.WatchKind, req.Watches, req.cut, req.extra, parts)
}
