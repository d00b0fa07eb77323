package txlog

import (
	"context"
	"fmt"

	"github.com/paddock-zk/paddock/internal/bucket"
)

// maxPage bounds the pages, which grow while the filter passes over versions.
const maxPage = 1 << 14

// Versions picks what a [Listing] shows of one znode's history.
type Versions struct {
	// Timeline is the one to go back from, or 0 for the newest.
	Timeline        int
	Limit           int
	DeletedChildren bool
}

// VersionsFromBucket lists the changes to the filter's path itself, newest first.
func (listing Listing) VersionsFromBucket(ctx context.Context, b *bucket.Bucket, want Versions) error {
	l, f := newLister(listing), listing.Filter
	q := bucket.VersionQuery{
		Path: f.Path, Kinds: bucket.OwnChanges, Limit: min(want.Limit, maxPage),
		From: bucket.VersionCursor{Timeline: want.Timeline, Zxid: bucket.Zxid(f.ToZxid)},
	}
	if want.DeletedChildren {
		q.Kinds = bucket.OwnAndChildren
	}
	for shown := 0; ; q.Limit = min(2*q.Limit, maxPage) {
		page, err := b.ReadVersions(ctx, q)
		if err != nil {
			return l.finish(err)
		}
		for _, v := range page.Versions {
			if int64(v.Zxid) < f.FromZxid || v.Time.Before(f.FromTime) {
				return l.finish(nil)
			}
			if e := l.entryOf(v); (f.ToTime.IsZero() || !v.Time.After(f.ToTime)) && l.passes(e) {
				if l.err, shown = e.write(l.Out, l.JSON), shown+1; l.err != nil {
					return l.finish(nil)
				}
			}
			if shown == want.Limit {
				l.Log.Info("there may be older versions; raise --limit to see them")
				return l.finish(nil)
			}
		}
		if int64(page.Reached.Zxid) < f.FromZxid {
			return l.finish(nil)
		}
		l.explainEnd(page, shown)
		if page.Next == nil {
			return l.finish(nil)
		}
		q.From = *page.Next
	}
}

func (l *lister) entryOf(v bucket.Version) Entry {
	return Entry{
		Timeline: v.Timeline, Zxid: ID(v.Zxid), Time: v.Time, Session: ID(v.Session), Author: v.Author, Cxid: v.Cxid,
		Type: typeNames[v.Within], Changes: []Change{newChange(v.Change, l.Contents)},
	}
}

func (l *lister) explainEnd(page bucket.VersionPage, shown int) {
	switch {
	case page.End == bucket.EndLimit:
	case page.Next != nil:
		l.Gap(page.Next.Zxid, page.Reached.Zxid, page.Damage)
	case page.Damage != nil:
		l.skipDamage(page.Damage)
	case shown == 0:
		l.Log.Warn(fmt.Sprintf("found no version; the bucket's transactions begin after %s, in timeline %d", page.Reached.Zxid, page.Reached.Timeline))
	}
}
