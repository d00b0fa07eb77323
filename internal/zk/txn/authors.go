package txn

import (
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// AuthorLookBack bounds how far before a record its author can have been named. A reader that
// starts at that record's time, cut down to a multiple of this, finds all that an earlier start would.
const AuthorLookBack = time.Second

// Continues reports whether h is in the same run as the transaction before it. A run is
// transactions with consecutive zxids, whose times fall in one second of the clock.
func (h *Header) Continues(before *Header) bool {
	period := AuthorLookBack.Milliseconds()
	return h.Zxid == before.Zxid+1 && h.TimeMs/period == before.TimeMs/period
}

// Authors names the author of each record in a forward read of the log. The first rule that fits decides:
//
//  1. A record of session 0 is the server's.
//  2. A record with a trailer has the author that the trailer names.
//  3. A record with a digest has the author of its session's last record in the same run (see [Header.Continues]).
//  4. The author is unknown.
//
// A leader therefore writes a trailer on a session's first write in each run. If the author changes
// within a run, that record has no digest, so that the old author lapses even if Apache drops the trailer.
//
// The zero value is ready. Its memory is bounded by the sessions that write in one second.
type Authors struct {
	last      Header
	bySession map[int64]*Author
}

var serverAuthor = &Author{Role: Server}

// Next takes the next record, and returns its author, which is shared, or nil if that is unknown.
// It should be given every record, whatever its session. One that is left out or repeated ends the
// run, which can make authors unknown, but never wrong.
func (a *Authors) Next(record []byte) *Author {
	h, op, tail := split(record)
	if !h.Continues(&a.last) {
		a.bySession = nil
	}
	a.last = h
	var author *Author
	switch {
	case h.Session == 0:
		return serverAuthor
	case op == proto.OpCreateSession: // Its trailer is a verifier.
	case len(tail) > digestSize:
		author = parseAuthor(tail[digestSize:])
	case isDigest(tail):
		return a.bySession[h.Session]
	}
	if a.bySession == nil {
		a.bySession = map[int64]*Author{}
	}
	a.bySession[h.Session] = author
	return author
}

// Run returns the last record's header, and the sessions whose author a record of its run has
// decided, if only to be unknown. A reader that goes back in steps joins them with it. The map is a's own.
func (a *Authors) Run() (last Header, decided map[int64]*Author) { return a.last, a.bySession }
