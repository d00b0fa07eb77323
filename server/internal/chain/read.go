package chain

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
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
		body, middle, h.Code = c.read(body, &read.Request, cost)
	} else if read.Op == proto.OpSASL { // Java's client reads a token whatever the code.
		body = jute.AppendBuffer(body, nil)
	} else if log := c.chain.state.Audit; log != nil {
		c.out.Withhold(log.Write(c.Session, c.who, &read.Request, nil))
	}
	c.count(read, len(body)+middle.len())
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
func (c *Client) read(b []byte, req *proto.Request, cost cost) (body []byte, middle splice, code proto.Code) {
	switch req.Op {
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2:
		return c.readNode(b, req, &c.found[0])
	case proto.OpExists:
		if code = c.found[0].code; req.Watch && (code == proto.OK || code == proto.NoNode) {
			c.watch(req.Path, watch.Data)
		}
		if code == proto.OK {
			b = c.found[0].node.ClientStat().Append(b)
		}
	case proto.OpGetACL:
		if f := &c.found[0]; f.code == proto.OK {
			b = f.node.ClientStat().Append(acl.AppendEntries(b, c.who.Show(f.node.ACL)))
		}
		code = c.found[0].code
	case proto.OpGetAllChildrenNumber:
		if code = c.found[0].code; code == proto.OK {
			b = jute.AppendInt32(b, c.chain.tree.Descendants(req.Path))
		}
	case proto.OpGetEphemerals:
		b, middle = c.encode(b, cost, ephemeralsEncoder(c.names(cost), c.chain.tree.OwnedBy(c.Session), req.Path))
	case proto.OpMultiRead:
		found := c.found
		if cost.isLong() {
			c.found = nil
		}
		b, middle = c.encode(b, cost, multiReadEncoder(c.names(cost), found))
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

func (c *Client) readNode(b []byte, req *proto.Request, f *finding) (body []byte, middle splice, code proto.Code) {
	if f.code != proto.OK {
		return b, middle, f.code
	}
	kind, stat := watch.Children, f.node.ClientStat()
	switch {
	case req.Op == proto.OpGetData && len(f.node.Data) >= minSpliced:
		b = jute.AppendInt32(b, len(f.node.Data))
		middle = c.spliceData(f.node.Data)
	case req.Op != proto.OpGetData && (f.node.Children >= minCachedChildren || f.cost.bytes >= minSpliced):
		b = jute.AppendInt32(b, f.node.Children)
		middle.shared = c.chain.listings.get(req.Path, stat, func(earlier *sharedBody, changes []nameChange) *sharedBody {
			return c.encodeListing(f, earlier, changes)
		})
	default:
		b = f.appendContents(b, c.chain.tree.Names(), nil)
	}
	if middle.at = len(b); req.Op != proto.OpGetChildren {
		b = stat.Append(b)
	}
	if req.Op == proto.OpGetData {
		kind = watch.Data
	}
	if req.Watch {
		c.watch(req.Path, kind)
	}
	return b, middle, proto.OK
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
	size, directory := f.cost.bytes-lengthSize-proto.StatSize, f.directory
	work := cost{bytes: size, names: f.cost.names}
	encode := func(p *pacer) [][]byte { return listing(earlier.pieces).with(changes, size, p) }
	if earlier == nil {
		names := c.names(work)
		encode = func(p *pacer) [][]byte { return listing{appendNames(make([]byte, 0, size), names, directory, p)} }
	}
	if work.isLong() || !earlier.isEncoded() {
		return c.encodeLater(work, earlier, encode)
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

func (c *Client) encode(b []byte, cost cost, encode encoder) ([]byte, splice) {
	if cost.isLong() {
		return b, splice{shared: c.encodeLater(cost, nil, func(p *pacer) [][]byte { return [][]byte{encode(make([]byte, 0, cost.bytes), p)} })}
	}
	return encode(b, nil), splice{}
}

func ephemeralsEncoder(names tree.Names, owned tree.Owned, prefix string) encoder {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return func(b []byte, p *pacer) []byte {
		var paths []string
		for path := range names.Paths(owned) {
			if p.step(len(path)); strings.HasPrefix(path, prefix) {
				paths = append(paths, path)
			}
		}
		slices.SortFunc(paths, func(a, b string) int {
			p.step(0)
			return strings.Compare(a, b)
		})
		return jute.AppendTexts(b, paths)
	}
}

func multiReadEncoder(names tree.Names, parts []finding) encoder {
	return func(b []byte, p *pacer) []byte {
		for i := range parts {
			switch f := &parts[i]; {
			case f.code != proto.OK:
				b = proto.AppendMultiError(b, f.code)
			case f.op == proto.OpGetData:
				b = f.node.ClientStat().Append(f.appendContents(proto.MultiHeader{Op: f.op}.Append(b), names, p))
			default:
				b = f.appendContents(proto.MultiHeader{Op: f.op}.Append(b), names, p)
			}
			p.step(len(parts[i].node.Data))
		}
		return proto.MultiEnd.Append(b)
	}
}
