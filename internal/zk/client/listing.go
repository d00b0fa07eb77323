package client

import (
	"bytes"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// listing is the names of a getChildren reply, left where they arrived. As strings,
// a million short names would take three times the memory.
type listing struct {
	body   []byte
	starts []uint32
}

// decodeListing also returns the Stat, if the reply is to a getChildren2.
func decodeListing(raw rawReply) (_ listing, stat proto.Stat, _ error) {
	if raw.Code != proto.OK {
		return listing{}, stat, nil
	}
	const minNameSize = 4
	r := jute.NewReader(raw.body)
	l := listing{raw.body, make([]uint32, r.Count(minNameSize))}
	for i := range l.starts {
		l.starts[i] = uint32(len(raw.body) - len(r.Rest()))
		r.Buffer()
	}
	if raw.op == proto.OpGetChildren2 {
		stat = proto.ReadStat(r)
	}
	if err := raw.checkEnd(r); err != nil {
		return listing{}, stat, err
	}
	return l, stat, nil
}

func (l *listing) sorted(descending bool) listing {
	slices.SortFunc(l.starts, func(a, b uint32) int { return bytes.Compare(l.nameAt(a), l.nameAt(b)) })
	if descending {
		slices.Reverse(l.starts)
	}
	return *l
}

func (l *listing) nameAt(start uint32) []byte { return jute.NewReader(l.body[start:]).Buffer() }

func (l *listing) isEmpty() bool { return len(l.starts) == 0 }

// take removes the first name.
func (l *listing) take() string {
	name := string(l.nameAt(l.starts[0]))
	if l.starts = l.starts[1:]; l.isEmpty() {
		*l = listing{}
	}
	return name
}
