package proto

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// ErrUnknownOp means that no client may send this opcode.
var ErrUnknownOp = errors.New("unknown opcode")

// RequestHeaderSize is the size of a request's xid and opcode.
const RequestHeaderSize = 8

// Request is any request after the handshake. Op says which fields count.
type Request struct {
	Xid int32
	Op  Op

	Path    string // In auth, the scheme.
	Data    []byte // In auth and sasl, the credential. In a page's listing, the name before it.
	ACL     []acl.Entry
	Mode    CreateMode
	Version int32
	TTLMs   int64
	Watch   bool
	Details
	Limit     uint32 // The most znodes that a recursive operation or a page takes.
	Stat      *Stat  // What a checkStat expects.
	WatchKind int32
	Parts     []Request // Of a multi or multiRead.
	Watches   *Watches  // Of setWatches and setWatches2.
	Reconfig  *Reconfig
}

// Reconfig asks for a change of members. Its lists are separated by commas.
type Reconfig struct {
	Joining, Leaving []byte
	Members          []byte // Unless it is nil, it replaces the whole list.
	FromVersion      int64
}

// Watches lists what a reconnecting client was watching, and since when.
type Watches struct {
	SinceZxid             int64
	Data, Exist, Children []string
	Persistent, Recursive []string
}

// Decode fills req from a frame's payload, and keeps no reference to it. Xid
// and Op are set even when the body is malformed. Surplus bytes are ignored.
func (req *Request) Decode(payload []byte) error {
	r := jute.NewReader(payload)
	return req.decode(r.Int32(), Op(r.Int32()), r, copyData)
}

// Adopt is [Request.Decode] for a payload that must never change again. Data that is nearly all of it is not copied.
func (req *Request) Adopt(payload []byte) error {
	r := jute.NewReader(payload)
	return req.decode(r.Int32(), Op(r.Int32()), r, len(payload))
}

// AdoptBody is [Request.Adopt] for a body that comes apart from its header.
func (req *Request) AdoptBody(xid int32, op Op, body []byte) error {
	return req.decode(xid, op, jute.NewReader(body), len(body))
}

// copyData is the size of an adopted payload of which no data is nearly all.
const copyData = math.MaxInt

func (req *Request) decode(xid int32, op Op, r *jute.Reader, adopted int) error {
	*req = Request{Xid: xid, Op: op}
	if req.Op == OpCheck || !req.decodeBody(r, adopted) {
		return ErrUnknownOp
	}
	return r.Err()
}

// ownData returns data that has its memory nearly to itself.
func ownData(data []byte, adopted int) []byte {
	if jute.IsNearlyAll(data, adopted) {
		return data
	}
	return bytes.Clone(data)
}

func (req *Request) decodeBody(r *jute.Reader, adopted int) (known bool) {
	switch req.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpCreateIfNotExists:
		req.Path, req.Data = r.Text(), ownData(r.Buffer(), adopted)
		req.ACL, req.Mode = acl.ReadEntries(r), CreateMode(r.Int32())
		if req.Op == OpCreateTTL {
			req.TTLMs = r.Int64()
		}
	case OpDelete, OpCheck, OpTryRemove, OpCheckNotExists:
		req.Path, req.Version = r.Text(), r.Int32()
	case OpCheckStat:
		req.Path, req.Version, req.Stat = r.Text(), r.Int32(), new(ReadStat(r))
	case OpRemoveRecursive, OpListRecursive:
		req.Path, req.Limit = r.Text(), uint32(r.Int32())
	case OpFilteredList, OpDetailedList, OpListPage:
		req.decodeListing(r)
	case OpSetData:
		req.Path, req.Data, req.Version = r.Text(), ownData(r.Buffer(), adopted), r.Int32()
	case OpSetACL:
		req.Path, req.ACL, req.Version = r.Text(), acl.ReadEntries(r), r.Int32()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		req.Path, req.Watch = r.Text(), r.Bool()
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber, OpDeleteContainer:
		req.Path = r.Text()
	case OpAddWatch, OpCheckWatches, OpRemoveWatches:
		req.Path, req.WatchKind = r.Text(), r.Int32()
	case OpSetWatches, OpSetWatches2:
		req.Watches = &Watches{SinceZxid: r.Int64(), Data: r.Texts(), Exist: r.Texts(), Children: r.Texts()}
		if req.Op == OpSetWatches2 {
			req.Watches.Persistent, req.Watches.Recursive = r.Texts(), r.Texts()
		}
	case OpMulti, OpMultiRead:
		req.decodeParts(r, adopted)
	case OpAuth:
		r.Int32()
		req.Path, req.Data = r.Text(), bytes.Clone(r.Buffer())
	case OpSASL:
		req.Data = bytes.Clone(r.Buffer())
	case OpReconfig:
		req.Reconfig = &Reconfig{bytes.Clone(r.Buffer()), bytes.Clone(r.Buffer()), bytes.Clone(r.Buffer()), r.Int64()}
	case OpPing, OpCloseSession, OpWhoAmI:
	default:
		return false
	}
	return true
}

func (req *Request) decodeParts(r *jute.Reader, adopted int) {
	const usualParts = 8
	size := len(r.Rest())
	for h := ReadMultiHeader(r); !h.Done; h = ReadMultiHeader(r) {
		if !req.Op.mayHold(h.Op) { // As is the zero header after a failed read.
			r.Fail()
			return
		}
		if decoded := len(req.Parts); decoded == cap(req.Parts) {
			// The rest are likely to be as long as these, and a large multi's parts are then not copied again and again.
			likely := decoded * len(r.Rest()) / (size - len(r.Rest()))
			req.Parts = slices.Grow(req.Parts, max(usualParts, min(likely, usualParts*decoded)))
		}
		req.Parts = append(req.Parts, Request{Op: h.Op})
		req.Parts[len(req.Parts)-1].decodeBody(r, adopted)
	}
}

func (op Op) mayHold(part Op) bool {
	switch part.Plain() {
	case OpGetData, OpGetChildren, OpExists, OpGetChildren2, OpFilteredList, OpDetailedList, OpListRecursive:
		return op == OpMultiRead
	case OpDelete, OpSetData, OpCheck:
		return op == OpMulti
	}
	return op == OpMulti && part.IsCreate()
}

// AppendFrame appends req with its length.
func (req *Request) AppendFrame(b []byte) []byte {
	b, length := jute.Open(b)
	b = jute.AppendInt32(b, req.Xid)
	b = jute.AppendInt32(b, req.Op)
	return jute.Close(req.AppendBody(b), length)
}

// AppendBody appends what follows req's header.
func (req *Request) AppendBody(b []byte) []byte {
	switch req.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpCreateIfNotExists:
		b = jute.AppendBuffer(jute.AppendText(b, req.Path), req.Data)
		b = jute.AppendInt32(acl.AppendEntries(b, req.ACL), req.Mode)
		if req.Op == OpCreateTTL {
			b = jute.AppendInt64(b, req.TTLMs)
		}
	case OpDelete, OpCheck, OpTryRemove, OpCheckNotExists:
		b = jute.AppendInt32(jute.AppendText(b, req.Path), req.Version)
	case OpCheckStat:
		b = req.Stat.Append(jute.AppendInt32(jute.AppendText(b, req.Path), req.Version))
	case OpRemoveRecursive, OpListRecursive:
		b = jute.AppendInt32(jute.AppendText(b, req.Path), int32(req.Limit))
	case OpFilteredList, OpDetailedList, OpListPage:
		b = req.appendListing(b)
	case OpSetData:
		b = jute.AppendInt32(jute.AppendBuffer(jute.AppendText(b, req.Path), req.Data), req.Version)
	case OpSetACL:
		b = jute.AppendInt32(acl.AppendEntries(jute.AppendText(b, req.Path), req.ACL), req.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		b = jute.AppendBool(jute.AppendText(b, req.Path), req.Watch)
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber, OpDeleteContainer:
		b = jute.AppendText(b, req.Path)
	case OpAddWatch, OpCheckWatches, OpRemoveWatches:
		b = jute.AppendInt32(jute.AppendText(b, req.Path), req.WatchKind)
	case OpSetWatches, OpSetWatches2:
		w := req.Watches
		b = jute.AppendInt64(b, w.SinceZxid)
		b = jute.AppendTexts(jute.AppendTexts(jute.AppendTexts(b, w.Data), w.Exist), w.Children)
		if req.Op == OpSetWatches2 {
			b = jute.AppendTexts(jute.AppendTexts(b, w.Persistent), w.Recursive)
		}
	case OpMulti, OpMultiRead:
		for i := range req.Parts {
			part := &req.Parts[i]
			b = part.AppendBody(MultiHeader{Op: part.Op, Code: -1}.Append(b))
		}
		b = MultiEnd.Append(b)
	case OpAuth:
		b = jute.AppendBuffer(jute.AppendText(jute.AppendInt32(b, 0), req.Path), req.Data)
	case OpSASL:
		b = jute.AppendBuffer(b, req.Data)
	case OpReconfig:
		c := cmp.Or(req.Reconfig, &Reconfig{FromVersion: -1})
		b = jute.AppendInt64(jute.AppendBuffer(jute.AppendBuffer(jute.AppendBuffer(b, c.Joining), c.Leaving), c.Members), c.FromVersion)
	}
	return b
}
