package txlog

import (
	"context"

	"github.com/paddock-zk/paddock/objectstore/archive"
)

// FromBucket lists timelines of a, one after another.
func (listing Listing) FromBucket(ctx context.Context, a *archive.Archive, timelines []archive.Timeline) error {
	l := &lister{Listing: listing}
	from := archive.Goal{Zxid: archive.Zxid(l.Filter.FromZxid), Time: l.Filter.FromTime}
	for _, t := range timelines {
		l.timeline = t.Timeline
		if err := a.ReadLog(ctx, t, from, l); err != nil {
			return err
		}
		if l.err != nil {
			break
		}
	}
	return l.result()
}
