package bucket

import (
	"context"
	"io"
	"slices"
)

// A search looks up more segments in each round, since a hot znode needs few, and each round costs a round trip or two.
const (
	firstRound  = 2
	roundGrowth = 8
)

func (q *VersionQuery) terms() (terms []indexTerm) {
	if q.Kinds != DeletedChildren {
		terms = append(terms, indexTerm{changeOf, q.Path})
	}
	if q.Kinds != OwnChanges {
		terms = append(terms, indexTerm{childDeleted, q.Path})
	}
	return terms
}

// search reads what the indexes do not rule out of a route, newest first, until the page is full.
func (s *versionSearch) search(ctx context.Context, route []objectInfo) error {
	s.total = max(s.total, totalSize(route))
	for size := firstRound; len(route) > 0; size *= roundGrowth {
		round := route[:min(size, len(route))]
		if err := s.scan(ctx, s.narrow(ctx, round), s.total-totalSize(route), totalSize(round)); err != nil {
			return err
		}
		s.reached, route = round[len(round)-1].after, route[len(round):]
		s.report(s.total - totalSize(route))
	}
	return nil
}

// narrow returns the pieces of a route that may hold a version.
func (s *versionSearch) narrow(ctx context.Context, route []objectInfo) (pieces []objectInfo) {
	terms, upTo := s.query.terms(), s.reached
	s.prepareLookUps(ctx, route, terms...)
	for _, segment := range route {
		own := []objectInfo{segment}
		if hits, ok := s.lookUp(ctx, segment, terms...); ok {
			own = s.pieces(hits, int64(s.timeline.Base), upTo)
		}
		slices.Reverse(own)
		pieces, upTo = append(pieces, own...), segment.after
	}
	return pieces
}

// scan reads pieces, which stand for so many stored bytes after those that are done.
func (s *versionSearch) scan(ctx context.Context, pieces []objectInfo, done, size int64) error {
	var found *findings
	return s.fetch(ctx, download{
		route:    pieces,
		decoding: decoding{oneCore: s.query.OneCore},
		consume: func(o objectInfo, r io.Reader) error {
			found = s.newFindings(min(s.reached, o.last))
			return eachRecord(r, max(o.after, int64(s.timeline.Base)), o.last, found.visit)
		},
		verified: func(o objectInfo, _ label) error {
			if s.accept(found, o.after); s.page.End != "" {
				return errHandlerDone
			}
			return nil
		},
		progress: func(fetched, total int64) {
			s.report(done + int64(float64(size)*min(float64(fetched)/float64(total), 1)))
		},
	})
}

func (s *versionSearch) report(done int64) {
	if s.query.Progress != nil {
		s.query.Progress(s.timeline.Timeline, done, s.total)
	}
}
