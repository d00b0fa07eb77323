package bucket

import (
	"context"
	"io"
)

// search reads a route, newest first, until the page is full.
func (s *versionSearch) search(ctx context.Context, route []objectInfo) error {
	var found *findings
	d := download{
		route:   route,
		oneCore: s.query.OneCore,
		consume: func(o objectInfo, r io.Reader) error {
			found = s.newFindings(s.reached)
			return eachRecord(r, max(o.after, int64(s.timeline.Base)), o.last, found.visit)
		},
		verified: func(o objectInfo, _ label) error {
			if s.accept(found, o.after); s.page.End != "" {
				return errHandlerDone
			}
			return nil
		},
	}
	if s.query.Progress != nil {
		d.progress = func(done, total int64) { s.query.Progress(s.timeline.Timeline, done, total) }
	}
	return s.fetch(ctx, d)
}
