package bucket

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

// A record's author may have been named earlier in its run (see [txn.Authors]), and so in an earlier piece of the log.

// runEdges says how a piece of the log joins the runs on either side of it.
type runEdges struct {
	first, last txn.Header // Only their zxids and times count.
	isBroken    bool       // It holds more than one run.
}

// authorReader is [txn.Authors] for one piece.
type authorReader struct {
	runEdges
	authors txn.Authors
	decided map[int64]*txn.Author // In its last run.
}

func (r *authorReader) next(record wal.Record) *txn.Author {
	author, before := r.authors.Next(record), r.last
	if r.last, r.decided = r.authors.Run(); r.first.Zxid == 0 {
		r.first = r.last
	} else if !r.last.Continues(&before) {
		r.isBroken = true
	}
	return author
}

// dependsOnEarlier reports whether only an earlier piece can name the last record's author.
func (r *authorReader) dependsOnEarlier() bool {
	_, isDecided := r.decided[r.last.Session]
	return !r.isBroken && !isDecided && r.last.Session != 0
}

// lookBack is a version whose author is still sought.
type lookBack struct {
	version int        // In the page.
	from    txn.Header // The earliest record of its run that is known.
}

// pass moves l over the piece before it, which does not name its author, and reports whether the run goes on.
func (l *lookBack) pass(piece runEdges) bool {
	goesOn := l.from.Continues(&piece.last) && !piece.isBroken
	l.from = piece.first
	return goesOn
}

// nameAuthors gives a piece that was read up to a zxid to the look-backs that have come to it.
func (s *versionSearch) nameAuthors(piece *authorReader, upTo int64) {
	remaining := s.lookBacks[:0]
	for _, l := range s.lookBacks {
		v := &s.page.Versions[l.version]
		switch author, isDecided := piece.decided[v.Session]; {
		case l.from.Zxid-1 != upTo:
			remaining = append(remaining, l)
		case isDecided && l.from.Continues(&piece.last):
			v.Author = author
		case l.pass(piece.runEdges):
			remaining = append(remaining, l)
		}
	}
	s.lookBacks = remaining
}

// findAuthors ends the look-backs that the search itself did not. An author that cannot be read stays unknown.
func (s *versionSearch) findAuthors(ctx context.Context) error {
	for {
		var route []objectInfo
		remaining := s.lookBacks[:0]
		for _, l := range s.lookBacks {
			if holders := s.usable.backward(l.from.Zxid-1, max(l.from.Zxid-2, int64(s.timeline.Base))); len(holders) > 0 {
				route, remaining = append(route, holders[0]), append(remaining, l)
			}
		}
		if s.lookBacks = remaining; len(route) == 0 {
			return nil
		}
		slices.SortFunc(route, func(a, b objectInfo) int { return cmp.Compare(b.last, a.last) })
		var piece *authorReader
		var upTo int64
		err := s.fetch(ctx, download{
			route:   slices.Compact(route),
			oneCore: s.query.OneCore,
			consume: func(o objectInfo, r io.Reader) error {
				piece, upTo = new(authorReader), s.newestLookBack(o)
				return eachRecord(r, o.after, o.last, func(record wal.Record) (bool, error) {
					if record.Zxid() <= upTo {
						piece.next(record)
					}
					return record.Zxid() < upTo, nil
				})
			},
			verified: func(objectInfo, label) error {
				s.nameAuthors(piece, upTo)
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
}

// newestLookBack returns the last zxid of o that a look-back has come to. Segments may overlap, so it need not be o's last.
func (s *versionSearch) newestLookBack(o objectInfo) (zxid int64) {
	for _, l := range s.lookBacks {
		if l.from.Zxid-1 <= o.last {
			zxid = max(zxid, l.from.Zxid-1)
		}
	}
	return zxid
}
