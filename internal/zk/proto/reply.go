package proto

import "github.com/paddock-zk/paddock/internal/zk/jute"

// ReplyHeader starts every frame that a server sends after the handshake.
type ReplyHeader struct {
	Xid  int32
	Zxid int64
	Code Code
}

// ReadReplyHeader decodes a header.
func ReadReplyHeader(r *jute.Reader) ReplyHeader {
	return ReplyHeader{r.Int32(), r.Int64(), Code(r.Int32())}
}

// AppendFrame starts a frame: its length, for a body of bodySize bytes, and h.
func (h ReplyHeader) AppendFrame(b []byte, bodySize int) []byte {
	const headerSize = 16
	b = jute.AppendInt32(b, headerSize+bodySize)
	b = jute.AppendInt32(b, h.Xid)
	b = jute.AppendInt64(b, h.Zxid)
	return jute.AppendInt32(b, h.Code)
}

// StatSize is the size of an encoded [Stat].
const StatSize = 68

// Stat is a znode's metadata as clients see it.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, CVersion, AVersion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// ReadStat decodes a Stat.
func ReadStat(r *jute.Reader) Stat {
	return Stat{
		r.Int64(), r.Int64(), r.Int64(), r.Int64(),
		r.Int32(), r.Int32(), r.Int32(),
		r.Int64(), r.Int32(), r.Int32(), r.Int64(),
	}
}

// Append encodes s.
func (s Stat) Append(b []byte) []byte {
	for _, v := range [...]int64{s.Czxid, s.Mzxid, s.Ctime, s.Mtime} {
		b = jute.AppendInt64(b, v)
	}
	b = jute.AppendInt32(b, s.Version)
	b = jute.AppendInt32(b, s.CVersion)
	b = jute.AppendInt32(b, s.AVersion)
	b = jute.AppendInt64(b, s.EphemeralOwner)
	b = jute.AppendInt32(b, s.DataLength)
	b = jute.AppendInt32(b, s.NumChildren)
	return jute.AppendInt64(b, s.Pzxid)
}

// AppendEvent encodes the body of a watch event.
func AppendEvent(b []byte, event EventType, path string) []byte {
	const stateConnected = 3
	b = jute.AppendInt32(b, event)
	b = jute.AppendInt32(b, stateConnected)
	return jute.AppendText(b, path)
}

// MultiHeader leads each part of a multi, in the request and in the reply.
type MultiHeader struct {
	Op   Op
	Done bool
	Code Code
}

// MultiEnd follows the last part.
var MultiEnd = MultiHeader{Op: OpError, Done: true, Code: -1}

// ReadMultiHeader decodes a header.
func ReadMultiHeader(r *jute.Reader) MultiHeader {
	return MultiHeader{Op(r.Int32()), r.Bool(), Code(r.Int32())}
}

// Append encodes h.
func (h MultiHeader) Append(b []byte) []byte {
	b = jute.AppendInt32(b, h.Op)
	b = jute.AppendBool(b, h.Done)
	return jute.AppendInt32(b, h.Code)
}

// AppendMultiError encodes the result of a part that did not take effect.
func AppendMultiError(b []byte, code Code) []byte {
	return jute.AppendInt32(MultiHeader{Op: OpError, Code: code}.Append(b), code)
}
