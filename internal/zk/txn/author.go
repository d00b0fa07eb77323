package txn

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// An author's trailer follows the digest, or twelve zeros, where Apache has stopped reading:
//
//	version | role, with partialFlag | length of the address | address | (uvarint length | user)...
const (
	authorVersion = 1
	partialFlag   = 0x80
	// MaxAuthorSize bounds a trailer, in bytes.
	MaxAuthorSize = 512
)

// Role is the capacity in which an author wrote.
type Role byte

// The roles. Their numbers are stored.
const (
	Client   Role = iota // The session's own connection.
	Server               // A server, of its own accord: it expired a session, reaped a znode, or kept its records.
	Operator             // Someone who closed another's session.
)

var roleNames = [...]string{Client: "client", Server: "server", Operator: "operator"}

func (r Role) String() string { return roleNames[r] }

// MarshalText implements [encoding.TextMarshaler].
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Author is who asked for a transaction. Programs read its JSON.
type Author struct {
	Role    Role       `json:"role"`
	Address netip.Addr `json:"address,omitzero"`
	// Users are as in digest:alice, sasl:bob or x509:CN=carol. They are clients' text, and may hold any bytes.
	Users []string `json:"users,omitempty"`
	// Partial says that there were more users than fit in [MaxAuthorSize].
	Partial bool `json:"partial,omitempty"`
}

// String returns words that are safe on a terminal. A nil author is unknown.
func (a *Author) String() string {
	if a == nil {
		return "by=unknown"
	}
	var words []string
	if a.Role != Client || !a.Address.IsValid() {
		words = append(words, "by="+a.Role.String())
	}
	if a.Address.IsValid() {
		words = append(words, "address="+a.Address.String())
	}
	for _, user := range a.Users {
		words = append(words, "user="+base.PrintableWord(user))
	}
	if a.Partial {
		words = append(words, "user=...")
	}
	return strings.Join(words, " ")
}

// Trailer encodes a for [Txn.Author]. A user that does not fit is left out whole, since a part could be another's name.
func (a *Author) Trailer() string {
	address := a.Address.AsSlice()
	b := append(make([]byte, 0, MaxAuthorSize), authorVersion, byte(a.Role), byte(len(address)))
	b = append(b, address...)
	isPartial := a.Partial
	for _, user := range a.Users {
		end := len(b)
		if b = append(binary.AppendUvarint(b, uint64(len(user))), user...); len(b) > MaxAuthorSize {
			b, isPartial = b[:end], true
		}
	}
	if isPartial {
		b[1] |= partialFlag
	}
	return string(b)
}

// parseAuthor returns nil for a trailer that is malformed, or of a later version.
func parseAuthor(b []byte) *Author {
	const fixedSize = 3
	if len(b) < fixedSize || len(b) > MaxAuthorSize || b[0] != authorVersion {
		return nil
	}
	a := &Author{Role: Role(b[1] &^ partialFlag), Partial: b[1]&partialFlag != 0}
	end := fixedSize + int(b[2])
	if int(a.Role) >= len(roleNames) || end > len(b) {
		return nil
	}
	var isAddress bool
	if a.Address, isAddress = netip.AddrFromSlice(b[fixedSize:end]); !isAddress && end > fixedSize {
		return nil
	}
	for b = b[end:]; len(b) > 0; {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return nil
		}
		a.Users, b = append(a.Users, string(b[n:][:size])), b[n:][size:]
	}
	return a
}

// AuthorOf returns the author that record itself carries, or nil. Most records
// carry none, and then it allocates nothing. [Authors] names theirs too.
func AuthorOf(record []byte) *Author {
	_, op, tail := split(record)
	if op == proto.OpCreateSession || len(tail) <= digestSize {
		return nil
	}
	return parseAuthor(tail[digestSize:])
}

// AppendAuthor gives a trailer to a record that has none. It panics on one that cannot
// carry any: a createSession, or a closeSession without its list of ephemerals.
func AppendAuthor(record []byte, a Author) []byte {
	var t Txn
	if err := t.Decode(record); err != nil || !t.CanCarryAuthor() {
		panic(fmt.Sprintf("a transaction of type %d cannot carry an author (%v)", t.Type, err))
	}
	t.Author = a.Trailer()
	return t.Append(nil)
}

// CanCarryAuthor reports whether every reader would pass over t's trailer.
func (t *Txn) CanCarryAuthor() bool {
	return t.Type != proto.OpCreateSession && (t.Type != proto.OpCloseSession || t.Ephemerals != nil)
}

// WithoutTrailer returns record less its author or verifier, which Apache drops, and
// less any zeros that stand for a digest, which Apache may drop or keep.
func WithoutTrailer(record []byte) []byte {
	_, _, tail := split(record)
	if len(tail) < digestSize {
		return record
	}
	end := len(record) - len(tail)
	if isDigest(tail[:digestSize]) {
		end += digestSize
	}
	return record[:end]
}

// split returns a record's header, its type, and what follows its body, without
// decoding that. The tail is not sought from the end, where a client's data could pose as one.
func split(record []byte) (h Header, op proto.Op, tail []byte) {
	r := jute.NewReader(record)
	h, op = Header{r.Int64(), r.Int32(), r.Int64(), r.Int64()}, proto.Op(r.Int32())
	switch op {
	case proto.OpMulti:
		for range r.Count(minPartSize) {
			r.Int32()
			r.Buffer()
		}
	case proto.OpCloseSession:
		if !isDigest(r.Rest()) {
			for range r.Count(4) {
				r.Buffer()
			}
		}
	default:
		skipBody(r, op)
	}
	if r.Err() != nil {
		return h, op, nil
	}
	return h, op, r.Rest()
}

func skipBody(r *jute.Reader, op proto.Op) {
	if op != proto.OpError && op != proto.OpCreateSession {
		r.Buffer() // The path.
	}
	if op.IsCreate() || op == proto.OpSetData || op == proto.OpReconfig {
		r.Buffer() // The data.
	}
	if op.IsCreate() || op == proto.OpSetACL {
		const minEntrySize = 12
		for range r.Count(minEntrySize) {
			r.Int32()
			r.Buffer()
			r.Buffer()
		}
	}
	if op == proto.OpCreate || op == proto.OpCreate2 {
		r.Bool()
	}
	if !op.IsDelete() {
		r.Int32() // A version, code or timeout.
	}
	if op == proto.OpCreateTTL {
		r.Int64()
	}
}
