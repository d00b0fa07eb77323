//go:build interop

package integration

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// fuzzedRequest is a request and what is done to its frame.
type fuzzedRequest struct {
	proto.Request
	cut              int    // Bytes dropped from the end.
	extra            []byte // Bytes added to the end.
	eventsInAnyOrder bool
}

func wholeRequest(req proto.Request) fuzzedRequest { return fuzzedRequest{Request: req} }

func (req fuzzedRequest) encode(conn *client.Conn) []byte {
	frame := conn.Encode(req.Request)
	return jute.Close(append(frame[:len(frame)-req.cut], req.extra...), 0)
}

func (req fuzzedRequest) bodySize() int {
	const lengthSize = 4
	return len(req.AppendFrame(nil)) - lengthSize - proto.RequestHeaderSize
}

func (req fuzzedRequest) String() string {
	parts := make([]fuzzedRequest, len(req.Parts))
	for i, part := range req.Parts {
		parts[i] = wholeRequest(part)
	}
	return fmt.Sprintf("\n\top %d %q data=%.60q acl=%v mode=%d version=%d ttl=%d watch=%t kind=%d watches=%+v cut=%d extra=%x parts=%v",
		req.Op, req.Path, req.Data, req.ACL, req.Mode, req.Version, req.TTLMs, req.Watch, req.WatchKind, req.Watches, req.cut, req.extra, parts)
}
