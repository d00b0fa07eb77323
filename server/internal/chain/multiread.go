package chain

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const multiHeaderSize = 9

func (c *Client) findParts(read *request) (total cost) {
	if c.survey != nil {
		c.lookUpStale(read.Parts, 0, len(read.Parts))
		if c.found = c.survey.found; len(c.found) <= sliceUnits { // So few would be cleared for reuse.
			c.found = slices.Clone(c.found)
		}
	} else {
		defer c.who.RememberVerdicts()()
		for i := range read.Parts {
			c.chain.tree.Prefetch(i, len(read.Parts), func(i int) string { return read.Parts[i].Path })
			c.findNode(&read.Parts[i], c.newFinding())
		}
	}
	c.partSizes = make([]int, len(read.Parts))
	for i := range c.found {
		total.add(c.found[i].cost)
		c.partSizes[i] = multiHeaderSize + c.found[i].cost.likelyBytes()
	}
	total.bytes += multiHeaderSize * (len(read.Parts) + 1)
	return total
}

// readParts gives Keeper's clients their own shape, as neither kind can read the other's. It also sets their watches, which Apache ignores.
func (c *Client) readParts(b []byte, read *request, cost cost) ([]byte, splice, proto.Code) {
	found, asKeeper := c.found, c.speaksKeeper || read.isExtended
	if cost.isLong() {
		c.found = nil
	}
	for i := 0; asKeeper && i < len(found); i++ {
		c.watchFound(&read.Parts[i], &found[i])
	}
	v := c.view(cost, read.isExtended)
	return c.encode(b, cost, func(b []byte, p *pacer) ([]byte, proto.Code) {
		for i := range found {
			if b = found[i].appendPart(b, v, asKeeper, p); v.room != nil && *v.room < 0 {
				return b, proto.MarshallingError
			}
			p.step(len(found[i].node.Data))
		}
		return proto.MultiEnd.Append(b), proto.OK
	})
}

func (f *finding) appendPart(b []byte, v view, asKeeper bool, p *pacer) []byte {
	start, h := len(b), proto.MultiHeader{Op: f.op, Code: f.code}
	if f.op == proto.OpFilteredList {
		h.Op = proto.OpGetChildren2
	}
	switch b = h.Append(b); {
	case f.code != proto.OK:
	case f.query != nil:
		b, h.Code = f.appendQuery(b, v, p)
	default:
		b = f.appendTail(f.appendContents(b, v.names, p))
	}
	switch {
	case h.Code == proto.OK:
		return b
	case asKeeper:
		return h.Append(b[:start])
	}
	return proto.AppendMultiError(b[:start], h.Code)
}
