package wire

import (
	"bytes"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Trailer is what a Paddock peer appends to its notifications and to its
// LEADERINFO, FOLLOWERINFO or OBSERVERINFO, past the point where Apache stops reading:
//
//	"PDCK" | version, 1 byte | flags, 1 byte
//
// A later version may only add flags and append fields, so a reader takes what
// it knows from any version.
type Trailer struct {
	Paddock   bool // There is a trailer.
	HasBucket bool
	Serving   bool // The peer has a term's history, and could ship it.
	Abstains  bool // No quorum may count the peer until a leader has synced it.
	// VerifiesPasswords is true if the peer can resume a session that has a random password.
	VerifiesPasswords bool
	// ChecksHistory is true of a peer that keeps histories apart. Its notifications
	// and its LEADERINFO end in the id of its history.
	ChecksHistory bool
	// ReadsClaims is true of a peer that knows a bucket's claims, and can make writes wait for the bucket.
	ReadsClaims bool
	// RunsExtensions is true of a peer that takes Keeper's opcodes when it leads. In a LEADERINFO it speaks of the leader.
	RunsExtensions bool
	// HandsOver is true of a peer that knows [HandOver], and logs each move of a session when it leads. Its
	// notifications end in its priority. In a LEADERINFO it speaks of the leader.
	HandsOver bool
}

const (
	trailerMagic   = "PDCK"
	trailerVersion = 1
	trailerSize    = len(trailerMagic) + 2
)

// flags lists the flags, from the lowest bit up.
func (t *Trailer) flags() [8]*bool {
	return [...]*bool{&t.HasBucket, &t.Serving, &t.Abstains, &t.VerifiesPasswords, &t.ChecksHistory, &t.ReadsClaims, &t.RunsExtensions, &t.HandsOver}
}

func (t Trailer) append(b []byte) []byte {
	if !t.Paddock {
		return b
	}
	var bits byte
	for i, flag := range t.flags() {
		if *flag {
			bits |= 1 << i
		}
	}
	return append(append(b, trailerMagic...), trailerVersion, bits)
}

func parseTrailer(b []byte) (t Trailer) {
	b, found := bytes.CutPrefix(b, []byte(trailerMagic))
	t.Paddock = found && len(b) >= 2
	if t.Paddock {
		for i, flag := range t.flags() {
			*flag = b[1]&(1<<i) != 0
		}
	}
	return t
}

// appendHistoryID ends a message that has this trailer.
func (t Trailer) appendHistoryID(b []byte, id ensemble.HistoryID) []byte {
	if !t.ChecksHistory {
		return b
	}
	return jute.AppendInt64(b, int64(id))
}

func (t Trailer) readHistoryID(r *jute.Reader) ensemble.HistoryID {
	if !t.ChecksHistory {
		return 0
	}
	return ensemble.HistoryID(r.Int64())
}
