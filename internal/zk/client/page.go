package client

import (
	"bytes"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// page is the children in one reply, sorted, and left where they arrived. As strings, a million
// short names would take three times the memory. From a server without pages, it has them all.
type page struct {
	body   []byte
	starts []uint32
	stats  []byte // Of each child, or of none.
	// next is the name after which the following page begins. It is nil on the last.
	next []byte
}

// decodePage also returns the directory's Stat.
func decodePage(raw rawReply) (_ page, stat proto.Stat, _ error) {
	if raw.Code != proto.OK {
		return page{}, stat, nil
	}
	const minSize = 4 // Of a name or a value.
	r := jute.NewReader(raw.body)
	p := page{body: raw.body, starts: make([]uint32, r.Count(minSize))}
	for i := range p.starts {
		p.starts[i] = uint32(len(raw.body) - len(r.Rest()))
		r.Buffer()
	}
	if stat = proto.ReadStat(r); raw.op == proto.OpListPage {
		stats := r.Count(proto.StatSize)
		p.stats = r.Rest()[:stats*proto.StatSize]
		for range stats {
			proto.ReadStat(r)
		}
		if values := r.Count(minSize); values > 0 || stats > 0 && stats != len(p.starts) {
			r.Fail()
		}
		p.next = bytes.Clone(r.Buffer())
	}
	if err := raw.checkEnd(r); err != nil {
		return page{}, stat, err
	}
	if raw.op != proto.OpListPage {
		slices.SortFunc(p.starts, func(a, b uint32) int { return bytes.Compare(p.nameAt(a), p.nameAt(b)) })
	}
	return p, stat, nil
}

func (p *page) nameAt(start uint32) []byte { return jute.NewReader(p.body[start:]).Buffer() }

func (p *page) isEmpty() bool { return len(p.starts) == 0 }

// isOver reports whether no name is left, here or on a later page.
func (p *page) isOver() bool { return p.isEmpty() && p.next == nil }

func (p *page) hasStats() bool { return len(p.stats) > 0 }

// take removes the first child. Its Stat is zero unless the page has them.
func (p *page) take() (name []byte, stat proto.Stat) {
	if name = p.nameAt(p.starts[0]); p.hasStats() {
		stat, p.stats = proto.ReadStat(jute.NewReader(p.stats)), p.stats[proto.StatSize:]
	}
	if p.starts = p.starts[1:]; p.isEmpty() {
		*p = page{next: p.next}
	}
	return name, stat
}

// pageQuery asks for one page of a directory.
type pageQuery struct {
	path    string
	after   []byte
	limit   uint32 // It is a hint, and 0 is none.
	details proto.Details
	watch   bool
}

// request returns a getChildren2, which ignores after and the details, if the server has no pages.
func (q *pageQuery) request(hasPages bool) proto.Request {
	if !hasPages {
		return proto.Request{Op: proto.OpGetChildren2, Path: q.path, Watch: q.watch}
	}
	req := proto.Request{Op: proto.OpListPage, Path: q.path, Watch: q.watch, Details: q.details, Data: q.after, Limit: q.limit}
	if q.limit == 0 {
		req.Limit = proto.NoLimit
	}
	return req
}

// mayBeRefusedForChild reports whether the same page may still be had without its
// details, which one unreadable child is enough to deny.
func mayBeRefusedForChild(raw rawReply, details proto.Details) bool {
	return raw.op == proto.OpListPage && raw.Code == proto.NoAuth && details != proto.Details{}
}
