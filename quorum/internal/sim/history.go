package sim

import (
	"hash/crc64"
	"slices"
	"sort"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

var digestTable = crc64.MakeTable(crc64.ISO)

// record is a transaction in its place in a history.
type record struct {
	ensemble.Entry
	digest   uint64 // Of it and of all before it.
	timeline int32
}

// history is every transaction from the very first. It stands for a log with the
// snapshot before it, and equally for the state that they add up to.
type history []record

// last returns the zero record for an empty history.
func (h history) last() record {
	if len(h) == 0 {
		return record{}
	}
	return h[len(h)-1]
}

func (h history) String() string { return zxid.Hex(h.last().Zxid) }

func (h history) with(entries ...ensemble.Entry) history {
	for _, e := range entries {
		next := record{e, crc64.Update(h.last().digest, digestTable, e.Data), h.timeline()}
		if _, w := decodeWrite(e.Data); w.session == forkSession {
			next.timeline = w.cxid
		}
		h = append(h, next)
	}
	return h
}

// forkSession marks the record that stands for a fork's base.
const forkSession = -1

func (h history) timeline() int32 { return h.last().timeline }

// forked returns the base of a timeline that goes on from h at z.
func (h history) forked(timeline int32, z int64) history {
	return slices.Clip(slices.Clip(h).with(ensemble.Entry{Zxid: z, Data: write{forkSession, timeline}.encode(z, nil)}))
}

// holds reports whether h begins with all of other.
func (h history) holds(other history) bool {
	return len(h) >= len(other) && h[:len(other)].last().digest == other.last().digest
}

// shares returns the start that h and other have in common.
func (h history) shares(other history) history {
	return h[:sort.Search(min(len(h), len(other)), func(i int) bool { return h[i].digest != other[i].digest })]
}

func (h history) countUpTo(z int64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].Zxid > z })
}

func (h history) encode() []byte {
	b := jute.AppendInt32(nil, len(h))
	for _, r := range h {
		b = jute.AppendBuffer(jute.AppendInt64(b, r.Zxid), r.Data)
	}
	return b
}

func decodeHistory(b []byte) (h history, err error) {
	r := jute.NewReader(b)
	for range r.Count(1) {
		h = h.with(ensemble.Entry{Zxid: r.Int64(), Data: r.Buffer()})
	}
	return h, r.Err()
}

// write is a client's write, which no other is like.
type write struct {
	session int64
	cxid    int32
}

func (w write) encode(z int64, body []byte) []byte {
	return append(jute.AppendInt32(jute.AppendInt64(jute.AppendInt64(nil, z), w.session), w.cxid), body...)
}

// reconfigSession marks a write whose body is a membership.
const reconfigSession = -2

func membershipIn(data []byte) string {
	if _, w := decodeWrite(data); w.session != reconfigSession {
		return ""
	}
	return string(data[len(write{}.encode(0, nil)):])
}

func decodeWrite(data []byte) (z int64, w write) {
	r := jute.NewReader(data)
	return r.Int64(), write{r.Int64(), r.Int32()}
}
