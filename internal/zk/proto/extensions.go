package proto

import (
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// ClickHouse Keeper's opcodes. No transaction has one as its type.
const (
	OpFilteredList      Op = 500
	OpCheckNotExists    Op = 501
	OpCreateIfNotExists Op = 502
	OpRemoveRecursive   Op = 503
	OpCheckStat         Op = 504
	OpTryRemove         Op = 505
	OpDetailedList      Op = 506
	OpListRecursive     Op = 507
)

// OpListPage is Paddock's own. It lists the children whose names come after [Request.Data], sorted by their bytes.
const OpListPage Op = 800

// NoLimit is the highest [Request.Limit].
const NoLimit = math.MaxUint32

// DeleteSize is what a delete takes in a multi, besides its path. It bounds an [OpRemoveRecursive].
const DeleteSize = 17

// Filter picks the children that a listing shows.
type Filter uint8

// Filters. Containers and TTL znodes count as persistent.
const (
	AllChildren Filter = iota
	PersistentChildren
	EphemeralChildren
)

// Passes reports whether f shows such a child.
func (f Filter) Passes(isEphemeral bool) bool {
	return f == AllChildren || isEphemeral == (f == EphemeralChildren)
}

// Details says what a listing tells of each child.
type Details struct {
	Filter             Filter
	WithStat, WithData bool
}

// IsExtension reports whether Apache lacks op.
func (op Op) IsExtension() bool { return op >= OpFilteredList }

// Plain returns the opcode of Apache's that a write or a check is made of.
func (op Op) Plain() Op {
	switch op {
	case OpCreateIfNotExists:
		return OpCreate
	case OpRemoveRecursive, OpTryRemove:
		return OpDelete
	case OpCheckNotExists, OpCheckStat:
		return OpCheck
	}
	return op
}

// IsExtended reports whether Apache would refuse req for its opcode, or for that of a part.
func (req *Request) IsExtended() bool {
	for i := range req.Parts {
		if op := req.Parts[i].Op; op.IsExtension() || op == OpExists || op == OpGetChildren2 {
			return true
		}
	}
	return req.Op.IsExtension()
}

// Check judges an [OpCheckNotExists] or an [OpCheckStat], given what an exists of its path answers.
func (req *Request) Check(code Code, stat Stat) Code {
	isAtVersion := code == OK && (req.Version == AnyVersion || req.Version == stat.Version)
	switch {
	case req.Op == OpCheckNotExists && isAtVersion:
		return NodeExists
	case req.Op == OpCheckNotExists && code == NoNode:
		return OK
	case req.Op == OpCheckStat && code == OK && (!isAtVersion || !stat.fits(req.Stat)):
		return BadVersion
	}
	return code
}

// fits reports whether s has each field of pattern that is not -1.
func (s Stat) fits(pattern *Stat) bool {
	have := s.fields()
	for i, want := range pattern.fields() {
		if want != -1 && want != have[i] {
			return false
		}
	}
	return true
}

func (s *Stat) fields() [11]int64 {
	return [...]int64{
		s.Czxid, s.Mzxid, s.Ctime, s.Mtime, int64(s.Version), int64(s.CVersion), int64(s.AVersion),
		s.EphemeralOwner, int64(s.DataLength), int64(s.NumChildren), s.Pzxid,
	}
}

func (req *Request) decodeListing(r *jute.Reader) {
	if req.Path, req.Watch, req.Filter = r.Text(), r.Bool(), Filter(r.Byte()); req.Filter > EphemeralChildren {
		r.Fail()
	}
	switch req.Op {
	case OpDetailedList:
		req.WithStat, req.WithData = r.Bool(), r.Bool()
	case OpListPage:
		req.WithStat, req.Data, req.Limit = r.Bool(), slices.Clone(r.Buffer()), uint32(r.Int32())
	}
}

func (req *Request) appendListing(b []byte) []byte {
	b = append(jute.AppendBool(jute.AppendText(b, req.Path), req.Watch), byte(req.Filter))
	switch req.Op {
	case OpDetailedList:
		b = jute.AppendBool(jute.AppendBool(b, req.WithStat), req.WithData)
	case OpListPage:
		b = jute.AppendInt32(jute.AppendBuffer(jute.AppendBool(b, req.WithStat), req.Data), int32(req.Limit))
	}
	return b
}
