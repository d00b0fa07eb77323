package chain

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

const (
	// maxKeptBody keeps one large reply from pinning its memory.
	maxKeptBody = 64 << 10
	// A multiRead's reply may reach the larger of these. Without a limit, one
	// request could ask for the same large node tens of thousands of times.
	maxMultiReadBytes  = 64 << 20
	maxMultiReadFrames = 2
)

// answer replies to a request that is not a write. It needs the state's lock.
func (c *Client) answer(read *request) {
	h := proto.ReplyHeader{Xid: read.Xid, Zxid: c.chain.tree.Zxid(), Code: read.code}
	switch {
	case read.Op == proto.OpAuth && (read.code == proto.MarshallingError || read.code == proto.BadArguments): // Apache sends no reply.
		c.out.HangUp()
		return
	case read.code == proto.Unimplemented:
		h.Zxid = -1
	case read.Op == proto.OpAuth || read.Op == proto.OpSASL || read.code == proto.AuthRequired:
		h.Zxid = 0
	case read.Op == proto.OpPing:
		h.Xid = proto.XidPing
	}
	body, shared := c.body[:0], []byte(nil)
	if h.Code == proto.OK {
		body, shared, h.Code = c.read(body, &read.Request)
	} else if read.Op == proto.OpSASL { // Java's client reads a token whatever the code.
		body = jute.AppendBuffer(body, nil)
	} else if log := c.chain.state.Audit; log != nil {
		c.out.Withhold(log.Write(c.Session, c.who, &read.Request, nil))
	}
	switch {
	case shared != nil:
		c.out.Share(h, shared)
	case read.Op == proto.OpPing && c.isAuditStalled(): // Left unanswered, its client would hang up.
		c.out.SendAhead(h)
	default:
		c.send(h, body)
	}
	if read.last {
		c.out.HangUp()
	}
}

// send queues a reply that was built in c.body.
func (c *Client) send(h proto.ReplyHeader, body []byte) {
	c.out.Send(h, body)
	if c.body = body; cap(body) > maxKeptBody {
		c.body = nil
	}
}

// read appends a reply's body to b, or returns one from the cache as shared.
// On failure it does neither.
func (c *Client) read(b []byte, req *proto.Request) (body, shared []byte, code proto.Code) {
	switch req.Op {
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2:
		return c.readNode(b, req, req.Watch)
	case proto.OpExists:
		b, code = c.exists(b, req)
	case proto.OpGetACL:
		var n tree.Node
		if code = c.lookUp(req.Path, acl.Read|acl.Admin, &n); code == proto.OK {
			b = n.ClientStat().Append(acl.AppendEntries(b, c.who.Show(n.ACL)))
		}
	case proto.OpGetAllChildrenNumber:
		if code = c.lookUp(req.Path, acl.Read, new(tree.Node)); code == proto.OK {
			b = jute.AppendInt32(b, c.chain.tree.Descendants(req.Path))
		}
	case proto.OpGetEphemerals:
		b = jute.AppendTexts(b, c.ephemerals(req.Path))
	case proto.OpMultiRead:
		b, code = c.multiRead(b, req.Parts)
	case proto.OpSync:
		b = jute.AppendText(b, req.Path)
	case proto.OpSASL:
		b = jute.AppendBuffer(b, req.Data)
	case proto.OpWhoAmI:
		ids := c.who.Identities()
		b = jute.AppendInt32(b, len(ids))
		for _, id := range ids {
			b = jute.AppendText(jute.AppendText(b, id.Scheme), id.User)
		}
	case proto.OpAddWatch:
		if code = c.addWatch(req); code == proto.OK {
			b = jute.AppendInt32(b, proto.OK)
		}
	case proto.OpCheckWatches, proto.OpRemoveWatches:
		code = c.checkOrRemoveWatches(req)
	case proto.OpSetWatches, proto.OpSetWatches2:
		c.restoreWatches(req.Watches)
	}
	return b, nil, code
}

func (c *Client) lookUp(path string, perms int32, n *tree.Node) proto.Code {
	switch {
	case !c.chain.tree.Load(path, n):
		return proto.NoNode
	case !c.who.May(n.ACL, perms):
		return proto.NoAuth
	}
	return proto.OK
}

func (c *Client) readNode(b []byte, req *proto.Request, setWatch bool) (body, shared []byte, code proto.Code) {
	n := new(tree.Node)
	if code := c.lookUp(req.Path, acl.Read, n); code != proto.OK {
		return b, nil, code
	}
	kind := watch.Children
	if req.Op == proto.OpGetData {
		kind = watch.Data
		body, shared = c.chain.cache.data(b, req.Path, n)
	} else {
		body, shared = c.chain.cache.children(b, c.chain.tree, req.Path, n, req.Op == proto.OpGetChildren2)
	}
	if setWatch {
		c.watch(req.Path, kind)
	}
	return body, shared, proto.OK
}

func (c *Client) exists(b []byte, req *proto.Request) ([]byte, proto.Code) {
	if strings.Contains(req.Path, "\x00") {
		return b, proto.BadArguments
	}
	var n tree.Node
	code := c.lookUp(req.Path, acl.Read, &n)
	if req.Watch && code != proto.NoAuth {
		c.watch(req.Path, watch.Data)
	}
	if code == proto.OK {
		b = n.ClientStat().Append(b)
	}
	return b, code
}

func (c *Client) ephemerals(prefix string) []string {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return slices.DeleteFunc(c.chain.tree.Ephemerals(c.Session), func(path string) bool {
		return !strings.HasPrefix(path, prefix)
	})
}

func (c *Client) multiRead(b []byte, parts []proto.Request) ([]byte, proto.Code) {
	limit := max(maxMultiReadBytes, min(maxMultiReadFrames*c.chain.cfg.Network.MaxFrame, 1<<30))
	for i := range parts {
		body, shared, code := c.readNode(proto.MultiHeader{Op: parts[i].Op}.Append(b), &parts[i], false)
		if code == proto.OK {
			b = body
			b = append(b, shared...)
		} else {
			b = proto.AppendMultiError(b, code)
		}
		if len(b) > limit {
			c.chain.log.Warn("refused a multiRead whose reply is too large; split it", "session", zxid.Hex(c.Session), "limit", limit)
			return nil, proto.MarshallingError
		}
	}
	return proto.MultiEnd.Append(b), proto.OK
}
