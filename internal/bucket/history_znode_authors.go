package bucket

import (
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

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
	for len(s.lookBacks) > 0 {
		var piece *authorReader
		var upTo int64
		err := s.fetch(ctx, download{
			route:    s.piecesToLookBackIn(ctx),
			decoding: decoding{oneCore: s.query.OneCore},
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
	return nil
}

// piecesToLookBackIn returns what the look-backs need next, newest first, and drops those that need nothing.
func (s *versionSearch) piecesToLookBackIn(ctx context.Context) (route []objectInfo) {
	segments, needed := s.usable.outermost(), make([]objectInfo, len(s.lookBacks))
	var lookUps errgroup.Group
	lookUps.SetLimit(prefetchCount)
	for i := range s.lookBacks {
		lookUps.Go(func() error {
			needed[i] = s.skipBack(ctx, segments, &s.lookBacks[i])
			return nil
		})
	}
	_ = lookUps.Wait() // None fails.
	remaining := s.lookBacks[:0]
	for i, o := range needed {
		if o.key != "" {
			route, remaining = append(route, o), append(remaining, s.lookBacks[i])
		}
	}
	s.lookBacks = remaining
	slices.SortFunc(route, func(a, b objectInfo) int { return compareRanges(b, a) })
	return slices.CompactFunc(route, func(a, b objectInfo) bool { return compareRanges(a, b) == 0 })
}

// skipBack takes l past the blocks that an index rules out. It returns the piece to read, or the zero object if the run has ended.
func (s *versionSearch) skipBack(ctx context.Context, segments []objectInfo, l *lookBack) objectInfo {
	term := authorTerm(s.page.Versions[l.version].Session, l.from.TimeMs)
	for {
		segment, ok := holderOf(segments, l.from.Zxid-1)
		if !ok || l.from.Zxid-1 <= int64(s.timeline.Base) {
			return objectInfo{}
		}
		h, ok := s.lookUp(ctx, segment, term)
		if !ok {
			return segment
		}
		for i, k := range slices.Backward(h.blocks) {
			switch before := l.from.Zxid - 1; {
			case k.first.Zxid > before:
			case k.last.Zxid > before || h.hits[i] && l.from.Continues(&k.last): // Its postings are only for its last run.
				h.hits[i] = true
				return s.pieces(h, before-1, before)[0]
			case !l.pass(k.runEdges):
				return objectInfo{}
			}
		}
		if l.from.Zxid-1 > segment.after { // Its run began an epoch.
			return objectInfo{}
		}
	}
}

// newestLookBack returns the last zxid of o that a look-back has come to, or 0. Segments may overlap, so it need not be o's last.
func (s *versionSearch) newestLookBack(o objectInfo) (zxid int64) {
	for _, l := range s.lookBacks {
		if before := l.from.Zxid - 1; o.after < before && before <= o.last {
			zxid = max(zxid, before)
		}
	}
	return zxid
}
