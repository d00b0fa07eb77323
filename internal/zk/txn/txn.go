// Package txn encodes transactions. A transaction is encoded once, and the
// same bytes go to the log and the bucket.
package txn

import (
	"fmt"
	"iter"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	digestVersion = 2
	digestSize    = 12
	minPartSize   = 8
)

// NextCVersion, as a create's ParentCVersion, means one above the parent's.
const NextCVersion int32 = -1

// MoveCxid marks the refusal by which a leader logs that a session has been resumed. No client has a use for that number.
const MoveCxid int32 = -32

// IsMove reports whether t says that its session has a new connection.
func (t *Txn) IsMove() bool { return t.Cxid == MoveCxid && t.Code == proto.SessionMoved }

// Header says who made a transaction, and when.
type Header struct {
	Session int64
	Cxid    int32
	Zxid    int64
	TimeMs  int64
}

// Change is what a transaction, or one part of a multi, does. It has passed
// every check and holds final values. Type says which fields count.
type Change struct {
	Type           proto.Op
	Ephemeral      bool
	Path           string
	Data           []byte
	ACL            acl.List
	TTLMs          int64
	ParentCVersion int32
	Version        int32 // The new version of the data or of the ACL.
	TimeoutMs      int32
	Code           proto.Code
}

// Failure returns the change that records a refused request.
func Failure(code proto.Code) Change { return Change{Type: proto.OpError, Code: code} }

// Txn is one step of the history.
type Txn struct {
	Header
	Change
	Parts      []Change // Of a multi.
	Ephemerals []string // Of a closeSession. Nil leaves the list out.
	// Verifier checks a createSession's random password. It follows the digest, where Apache has stopped reading.
	Verifier string
	// Author is what [Author.Trailer] returns, and stands in the same place in any other type. Most have none: see [Authors].
	Author    string
	Digest    uint64 // Of the tree after this transaction.
	HasDigest bool
	// OwnsData means that each large Data never changes, and has its memory nearly to itself. A tree then needs no copy.
	OwnsData bool
}

// Changes yields what t did to znodes, each with its place among t's changes.
func (t *Txn) Changes() iter.Seq2[int, *Change] {
	return func(yield func(int, *Change) bool) {
		if t.Failed() {
			return
		}
		if t.Path != "" && t.Type != proto.OpCheck {
			yield(0, &t.Change)
			return
		}
		for i := range t.Parts {
			if t.Parts[i].Type != proto.OpCheck && !yield(i, &t.Parts[i]) {
				return
			}
		}
		for i, path := range t.Ephemerals {
			if !yield(i, &Change{Type: proto.OpDelete, Path: path}) {
				return
			}
		}
	}
}

// Failed reports whether t records a refusal, and so changes nothing.
func (t *Txn) Failed() bool {
	for i := range t.Parts {
		if t.Parts[i].Type == proto.OpError {
			return true
		}
	}
	return t.Type == proto.OpError
}

// Membership returns the text that an encoded reconfig proposes, or "" for any
// other transaction, of which it reads only the type.
func Membership(record []byte) string {
	const typeAt = 28
	var t Txn
	if proto.Op(jute.NewReader(record[min(typeAt, len(record)):]).Int32()) != proto.OpReconfig || t.Decode(record) != nil {
		return ""
	}
	return string(t.Data)
}

// Append encodes t.
func (t *Txn) Append(b []byte) []byte {
	b = jute.AppendInt64(b, t.Session)
	b = jute.AppendInt32(b, t.Cxid)
	b = jute.AppendInt64(b, t.Zxid)
	b = jute.AppendInt64(b, t.TimeMs)
	b = jute.AppendInt32(b, t.Type)
	switch t.Type {
	case proto.OpMulti:
		b = jute.AppendInt32(b, len(t.Parts))
		for i := range t.Parts {
			var length int
			b, length = jute.Open(jute.AppendInt32(b, t.Parts[i].Type))
			b = jute.Close(t.Parts[i].appendBody(b), length)
		}
	case proto.OpCloseSession:
		if t.Ephemerals != nil {
			b = jute.AppendTexts(b, t.Ephemerals)
		}
	default:
		b = t.appendBody(b)
	}
	if t.HasDigest {
		b = jute.AppendInt64(jute.AppendInt32(b, digestVersion), t.Digest)
	} else if t.Verifier != "" || t.Author != "" {
		b = append(b, make([]byte, digestSize)...) // Apache ignores a digest of another version.
	}
	return append(append(b, t.Verifier...), t.Author...)
}

func (c *Change) appendBody(b []byte) []byte {
	switch c.Type {
	case proto.OpError:
		return jute.AppendInt32(b, c.Code)
	case proto.OpCreateSession:
		return jute.AppendInt32(b, c.TimeoutMs)
	}
	b = jute.AppendText(b, c.Path)
	switch c.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		b = c.ACL.Append(jute.AppendBuffer(b, c.Data))
		if c.Type == proto.OpCreate || c.Type == proto.OpCreate2 {
			b = jute.AppendBool(b, c.Ephemeral)
		}
		b = jute.AppendInt32(b, c.ParentCVersion)
		if c.Type == proto.OpCreateTTL {
			b = jute.AppendInt64(b, c.TTLMs)
		}
	case proto.OpSetData, proto.OpReconfig:
		b = jute.AppendInt32(jute.AppendBuffer(b, c.Data), c.Version)
	case proto.OpSetACL:
		b = jute.AppendInt32(c.ACL.Append(b), c.Version)
	case proto.OpCheck:
		b = jute.AppendInt32(b, c.Version)
	}
	return b
}

// Decode fills t from payload, of which each Data is a slice. It takes the
// shorter forms of older servers too.
func (t *Txn) Decode(payload []byte) error {
	r := jute.NewReader(payload)
	*t = Txn{Header: Header{r.Int64(), r.Int32(), r.Int64(), r.Int64()}}
	t.Type = proto.Op(r.Int32())
	switch t.Type {
	case proto.OpMulti:
		t.Parts = make([]Change, r.Count(minPartSize))
		for i := range t.Parts {
			t.Parts[i].Type = proto.Op(r.Int32())
			if err := t.Parts[i].decodeBody(jute.NewReader(r.Buffer())); err != nil {
				return err
			}
		}
	case proto.OpCloseSession:
		if len(r.Rest()) > 0 && !isDigest(r.Rest()) {
			t.Ephemerals = r.Texts()
		}
	default:
		if err := t.decodeBody(r); err != nil {
			return err
		}
	}
	rest := r.Rest()
	switch {
	case len(rest) <= digestSize:
	case t.Type == proto.OpCreateSession:
		rest, t.Verifier = rest[:digestSize], string(rest[digestSize:])
	default:
		rest, t.Author = rest[:digestSize], string(rest[digestSize:])
	}
	if t.HasDigest = isDigest(rest); t.HasDigest {
		r.Int32()
		t.Digest = uint64(r.Int64())
	}
	return r.Err()
}

// isDigest cannot mistake a list for a digest: two paths need more than 12 bytes.
func isDigest(rest []byte) bool {
	return len(rest) == digestSize && jute.NewReader(rest).Int32() == digestVersion
}

func (c *Change) decodeBody(r *jute.Reader) error {
	switch c.Type {
	case proto.OpError:
		c.Code = proto.Code(r.Int32())
	case proto.OpCreateSession:
		c.TimeoutMs = r.Int32()
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		c.decodeCreate(r)
	case proto.OpDelete, proto.OpDeleteContainer:
		c.Path = r.Text()
	case proto.OpSetData, proto.OpReconfig:
		c.Path, c.Data, c.Version = r.Text(), r.Buffer(), r.Int32()
	case proto.OpSetACL:
		c.Path, c.ACL, c.Version = r.Text(), acl.New(acl.ReadEntries(r)...), r.Int32()
	case proto.OpCheck:
		c.Path, c.Version = r.Text(), r.Int32()
	default:
		return fmt.Errorf("%w: unknown transaction type %d", jute.ErrMalformed, c.Type)
	}
	return r.Err()
}

func (c *Change) decodeCreate(r *jute.Reader) {
	c.Path, c.Data, c.ACL = r.Text(), r.Buffer(), acl.New(acl.ReadEntries(r)...)
	if c.Type == proto.OpCreate || c.Type == proto.OpCreate2 {
		c.Ephemeral = r.Bool()
	}
	if c.Type == proto.OpCreate && len(r.Rest()) == 0 {
		c.ParentCVersion = NextCVersion
		return
	}
	c.ParentCVersion = r.Int32()
	if c.Type == proto.OpCreateTTL {
		c.TTLMs = r.Int64()
	}
}
