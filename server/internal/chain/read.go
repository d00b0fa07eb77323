package chain

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

const (
	// maxKeptBody keeps one large reply from pinning its memory.
	maxKeptBody = 8 << 10
	// minSpliced is the least data that is worth sparing a copy.
	minSpliced = 4 << 10
)

// answer replies to a request that is not a write, from what [Client.find] has found. It needs the state's lock.
func (c *Client) answer(read *request, cost cost) {
	h := proto.ReplyHeader{Xid: read.Xid, Zxid: c.chain.shownZxid(), Code: read.code}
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
	body, middle := c.body[:0], splice{}
	if h.Code == proto.OK {
		body, middle, h.Code = c.read(body, read, cost)
	} else if read.Op == proto.OpSASL { // Java's client reads a token whatever the code.
		body = jute.AppendBuffer(body, nil)
	} else if log := c.chain.state.Audit; log != nil {
		c.out.Withhold(log.Write(c.Session, c.who, &read.Request, nil))
	}
	c.count(read, len(body)+min(middle.len(), cost.likelyBytes()))
	switch {
	case middle.shared != nil || middle.data != nil:
		c.out.SendSpliced(h, body, middle)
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

// read appends a reply's body to b, but for any part that is to be spliced in. On failure it does nothing.
func (c *Client) read(b []byte, read *request, cost cost) (body []byte, middle splice, code proto.Code) {
	req := &read.Request
	if isListing(req.Op) || req.Op == proto.OpGetData || req.Op == proto.OpExists {
		return c.readNode(b, req, cost)
	}
	switch req.Op {
	case proto.OpCheckNotExists, proto.OpCheckStat:
		code = req.Check(c.found[0].code, c.found[0].node.ClientStat())
	case proto.OpGetACL:
		return c.readACL(b, &c.found[0], cost)
	case proto.OpGetAllChildrenNumber:
		if code = c.found[0].code; code == proto.OK {
			b = jute.AppendInt32(b, c.chain.tree.Descendants(req.Path))
		}
	case proto.OpGetEphemerals:
		return c.encode(b, cost, ephemeralsEncoder(c.names(cost), c.chain.tree.OwnedBy(c.Session), req.Path, cost.pathBytes))
	case proto.OpMultiRead:
		return c.readParts(b, read, cost)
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
	}
	return b, middle, code
}

func (c *Client) readNode(b []byte, req *proto.Request, cost cost) (body []byte, middle splice, code proto.Code) {
	f := &c.found[0]
	switch c.watchFound(req, f); {
	case f.code != proto.OK:
		return b, middle, f.code
	case f.query != nil:
		f, v := *f, c.view(cost, true)
		return c.encode(b, cost, func(b []byte, p *pacer) ([]byte, proto.Code) { return f.appendQuery(b, v, p) })
	case req.Op == proto.OpGetData && len(f.node.Data) >= minSpliced:
		b = jute.AppendInt32(b, len(f.node.Data))
		middle = c.spliceData(f.node.Data)
	case f.cost.names >= minCachedChildren || f.cost.names > 0 && f.cost.bytes >= minSpliced:
		b = jute.AppendInt32(b, f.node.Children)
		middle.shared = c.chain.listings.get(req.Path, f.node.ClientStat(), func(earlier *sharedBody, changes []nameChange) *sharedBody {
			return c.encodeListing(f, earlier, changes)
		})
	default:
		b = f.appendContents(b, c.chain.tree.Names(), nil)
	}
	middle.at = len(b)
	return f.appendTail(b), middle, proto.OK
}

func (c *Client) readACL(b []byte, f *finding, cost cost) ([]byte, splice, proto.Code) {
	if f.code != proto.OK {
		return b, splice{}, f.code
	} else if !cost.isLong() {
		return appendACL(b, c.who, &f.node), splice{}, proto.OK
	}
	who, n := c.who.Frozen(), f.node
	return c.encode(b, cost, func(b []byte, _ *pacer) ([]byte, proto.Code) { return appendACL(b, who, &n), proto.OK })
}

func appendACL(b []byte, who *auth.Principal, n *tree.Node) []byte {
	return n.ClientStat().Append(acl.AppendEntries(b, who.Show(n.ACL)))
}

// watchFound sets the watch that a read asks for, if any.
func (c *Client) watchFound(req *proto.Request, f *finding) {
	switch {
	case !req.Watch || f.code != proto.OK && (f.code != proto.NoNode || req.Op != proto.OpExists):
	case isListing(req.Op):
		c.watch(req.Path, watch.Children)
	default:
		c.watch(req.Path, watch.Data)
	}
}

// spliceData shares only what holds no more memory than the budget counts for it.
func (c *Client) spliceData(data []byte) splice {
	if len(data) <= tree.MaxPackedData {
		c.chain.metrics.DataCopied.Add(1)
		return splice{data: data}
	}
	c.chain.metrics.DataShared.Add(1)
	return splice{shared: &sharedBody{pieces: [][]byte{data}, size: len(data)}}
}

// encodeListing patches an earlier listing, if there is one.
func (c *Client) encodeListing(f *finding, earlier *sharedBody, changes []nameChange) *sharedBody {
	size, parent := f.cost.bytes-lengthSize-f.tailSize(), f.place
	work := cost{bytes: size, names: f.cost.names}
	encode := func(p *pacer) [][]byte { return listing(earlier.pieces).with(changes, size, p) }
	if earlier == nil {
		names := c.names(work)
		encode = func(p *pacer) [][]byte { return listing{appendNames(make([]byte, 0, size), names, parent, p)} }
	}
	if work.isLong() || !earlier.isEncoded() {
		return c.encodeLater(work, earlier, func(into *sharedBody, p *pacer) { into.pieces = encode(p) })
	}
	return &sharedBody{pieces: encode(nil), size: size}
}

// names returns what a reply of this cost can be encoded from.
func (c *Client) names(cost cost) tree.Names {
	if cost.isLong() && cost.names > 0 {
		return c.chain.tree.FreezeNames()
	}
	return c.chain.tree.Names()
}

// encode is for a whole body.
func (c *Client) encode(b []byte, cost cost, encode encoder) ([]byte, splice, proto.Code) {
	if !cost.isLong() {
		body, code := encode(slices.Grow(b, cost.likelyBytes()), nil)
		if code != proto.OK {
			body = b
		}
		return body, splice{}, code
	}
	return b, splice{shared: c.encodeLater(cost, nil, func(into *sharedBody, p *pacer) {
		var body []byte
		if body, into.code = encode(make([]byte, 0, cost.likelyBytes()), p); into.code == proto.OK {
			into.pieces = [][]byte{body}
		}
	})}, proto.OK
}

func ephemeralsEncoder(names tree.Names, owned tree.Owned, prefix string, room int) encoder {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return func(b []byte, p *pacer) ([]byte, proto.Code) {
		var paths []string
		for path := range names.Paths(owned) {
			if p.step(len(path)); strings.HasPrefix(path, prefix) {
				if paths, room = append(paths, path), room-lengthSize-len(path); room < 0 {
					return b, proto.MarshallingError
				}
			}
		}
		slices.SortFunc(paths, func(a, b string) int {
			p.step(0)
			return strings.Compare(a, b)
		})
		return jute.AppendTexts(b, paths), proto.OK
	}
}
