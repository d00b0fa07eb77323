package snapshot

import (
	"errors"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/adler"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// Write writes a snapshot to w.
func Write(w io.Writer, c Compression, header Header, nodes iter.Seq[Node], trailer Trailer) error {
	compressed, err := c.writer(w)
	if err != nil {
		return err
	}
	const dbid int64 = -1
	e := encoder{w: compressed, sum: adler.Empty}
	e.buf = jute.AppendInt64(jute.AppendInt32([]byte(magic), formatVersion), dbid)
	e.body(header, nodes)
	e.seal()
	if trailer.HasDigest {
		e.buf = jute.AppendInt64(jute.AppendInt32(jute.AppendInt64(e.buf, trailer.Zxid), digestVersion), trailer.Digest)
		e.seal()
	}
	e.buf = jute.AppendInt64(e.buf, trailer.Zxid)
	e.seal()
	e.flush()
	if e.err != nil {
		return e.err
	}
	return compressed.Close()
}

// WriteBody writes only the sessions, ACL table and nodes. It is the form in
// which a leader sends its tree to a learner.
func WriteBody(w io.Writer, header Header, nodes iter.Seq[Node]) error {
	e := encoder{w: w, sum: adler.Empty}
	e.body(header, nodes)
	e.flush()
	return e.err
}

type encoder struct {
	w   io.Writer
	sum uint32
	buf []byte
	err error
}

func (e *encoder) body(header Header, nodes iter.Seq[Node]) {
	e.header(header)
	for node := range nodes {
		if node.Path == endOfNodes {
			e.err = errors.New(`a node's path is "/", which ends a snapshot; give the root an empty path`)
		}
		e.node(node)
		if e.err != nil {
			return
		}
	}
	e.buf = jute.AppendText(e.buf, endOfNodes)
}

func (e *encoder) header(h Header) {
	b := jute.AppendInt32(e.buf, len(h.Sessions))
	for _, id := range slices.Sorted(maps.Keys(h.Sessions)) {
		b = jute.AppendInt32(jute.AppendInt64(b, id), h.Sessions[id])
	}
	table := h.table()
	b = jute.AppendInt32(b, len(table))
	for _, id := range slices.Sorted(maps.Keys(table)) {
		b = jute.AppendInt32(jute.AppendInt64(b, id), len(table[id]))
		for _, entry := range table[id] {
			b = jute.AppendText(jute.AppendText(jute.AppendInt32(b, entry.Perms), entry.Scheme), entry.ID)
		}
	}
	e.buf = b
}

func (e *encoder) node(n Node) {
	s := n.Stat
	b := jute.AppendBuffer(jute.AppendText(e.buf, n.Path), n.Data)
	for _, v := range [...]int64{n.ACL, s.Czxid, s.Mzxid, s.Ctime, s.Mtime} {
		b = jute.AppendInt64(b, v)
	}
	for _, v := range [...]int32{s.Version, s.CVersion, s.AVersion} {
		b = jute.AppendInt32(b, v)
	}
	e.buf = jute.AppendInt64(jute.AppendInt64(b, s.Owner), s.Pzxid)
	if len(e.buf) >= bufferSize {
		e.flush()
	}
}

func (e *encoder) seal() {
	e.flush()
	e.buf = jute.AppendText(jute.AppendInt64(e.buf, uint64(e.sum)), endOfNodes)
}

func (e *encoder) flush() {
	if e.err == nil {
		e.sum = adler.Update(e.sum, e.buf)
		_, e.err = e.w.Write(e.buf)
	}
	e.buf = e.buf[:0]
}
