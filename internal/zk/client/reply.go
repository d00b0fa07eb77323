package client

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Reply is the answer to any request. Op says which fields count.
type Reply struct {
	proto.ReplyHeader
	Op proto.Op // The request's. In a part of a multi, the type of its result.

	Path       string
	Data       []byte
	Stat       proto.Stat
	ACL        []acl.Entry
	Children   []string     // In getEphemerals and a recursive list, whole paths.
	Count      int32        // Of getAllChildrenNumber.
	Stats      []proto.Stat // Of the children, if a detailed list or a page has asked for them.
	Values     [][]byte     // Likewise.
	Next       []byte       // The name after which the next page begins. It is nil on the last.
	Identities []Identity
	Parts      []Reply // Of a multi or multiRead, each with its own Code.
}

// Refusal returns the code of the reply to req, and req itself. For a multi that
// failed, it returns the part that was refused and its code.
func (reply *Reply) Refusal(req proto.Request) (proto.Request, proto.Code) {
	for i, part := range reply.Parts[:min(len(reply.Parts), len(req.Parts))] {
		if part.Code != proto.OK {
			return req.Parts[i], part.Code
		}
	}
	return req, reply.Code
}

// Outcome returns the code that [Reply.Refusal] does.
func (reply *Reply) Outcome() proto.Code {
	for i := range reply.Parts {
		if code := reply.Parts[i].Code; code != proto.OK {
			return code
		}
	}
	return reply.Code
}

// Identity is one of the names by which the server knows a connection.
type Identity struct{ Scheme, User string }

// Event says that a watch fired.
type Event struct {
	Type proto.EventType
	Path string
	Zxid int64 // Of the change; -1 from setWatches, and from servers before 3.9.
}

func decodeEvent(header proto.ReplyHeader, body []byte) (Event, error) {
	const stateConnected = 3
	r := jute.NewReader(body)
	kind, state, path := proto.EventType(r.Int32()), r.Int32(), r.Text()
	if r.Err() != nil || len(r.Rest()) > 0 || state != stateConnected || header.Code != proto.OK {
		return Event{}, fmt.Errorf("watch event %+v %x: %w", header, body, jute.ErrMalformed)
	}
	return Event{kind, path, header.Zxid}, nil
}

// rawReply is a reply whose body is not yet decoded.
type rawReply struct {
	proto.ReplyHeader
	op   proto.Op // 0 if it was not expected.
	body []byte
}

func (raw rawReply) decode() (Reply, error) {
	reply := Reply{ReplyHeader: raw.ReplyHeader, Op: raw.op}
	if raw.op == 0 {
		return reply, nil
	}
	r := jute.NewReader(raw.body)
	if raw.Code == proto.OK || raw.op == proto.OpSASL {
		reply.decodeBody(r)
	}
	return reply, raw.checkEnd(r)
}

func (raw rawReply) checkEnd(r *jute.Reader) error {
	if r.Err() != nil || len(r.Rest()) > 0 {
		return fmt.Errorf("reply %+v to opcode %d: %w", raw.ReplyHeader, raw.op, jute.ErrMalformed)
	}
	return nil
}

func (reply *Reply) decodeBody(r *jute.Reader) {
	switch reply.Op {
	case proto.OpCreate, proto.OpCreateIfNotExists, proto.OpSync:
		reply.Path = r.Text()
	case proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		reply.Path, reply.Stat = r.Text(), proto.ReadStat(r)
	case proto.OpExists, proto.OpSetData, proto.OpSetACL:
		reply.Stat = proto.ReadStat(r)
	case proto.OpGetData, proto.OpReconfig:
		reply.Data, reply.Stat = r.Buffer(), proto.ReadStat(r)
	case proto.OpGetACL:
		reply.ACL, reply.Stat = acl.ReadEntries(r), proto.ReadStat(r)
	case proto.OpGetChildren, proto.OpGetEphemerals, proto.OpListRecursive:
		reply.Children = r.Texts()
	case proto.OpGetChildren2, proto.OpFilteredList:
		reply.Children, reply.Stat = r.Texts(), proto.ReadStat(r)
	case proto.OpDetailedList, proto.OpListPage:
		reply.decodeDetails(r)
	case proto.OpGetAllChildrenNumber:
		reply.Count = r.Int32()
	case proto.OpSASL:
		reply.Data = r.Buffer()
	case proto.OpWhoAmI:
		const minIdentitySize = 8
		for range r.Count(minIdentitySize) {
			reply.Identities = append(reply.Identities, Identity{r.Text(), r.Text()})
		}
	case proto.OpAddWatch, proto.OpError: // The body repeats the header's code.
		if proto.Code(r.Int32()) != reply.Code {
			r.Fail()
		}
	case proto.OpMulti, proto.OpMultiRead:
		for h := proto.ReadMultiHeader(r); !h.Done && r.Err() == nil; h = proto.ReadMultiHeader(r) {
			if h.Op == proto.OpMulti || h.Op == proto.OpMultiRead { // Nesting could exhaust the stack.
				r.Fail()
				return
			}
			reply.Parts = append(reply.Parts, Reply{ReplyHeader: proto.ReplyHeader{Code: h.Code}, Op: h.Op})
			if h.Code == proto.OK || h.Op == proto.OpError { // In Keeper's shape, a failed read has no body.
				reply.Parts[len(reply.Parts)-1].decodeBody(r)
			}
		}
	}
}

func (reply *Reply) decodeDetails(r *jute.Reader) {
	const minValueSize = 4
	reply.Children, reply.Stat = r.Texts(), proto.ReadStat(r)
	for range r.Count(proto.StatSize) {
		reply.Stats = append(reply.Stats, proto.ReadStat(r))
	}
	for range r.Count(minValueSize) {
		reply.Values = append(reply.Values, r.Buffer())
	}
	if reply.Op == proto.OpListPage {
		reply.Next = r.Buffer()
	}
}
