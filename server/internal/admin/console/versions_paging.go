package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/bucket"
)

// parseCursor reads a zxid, and after a dot, how many of that transaction's changes are left.
func parseCursor(text string) (c bucket.VersionCursor, err error) {
	if text == "" {
		return c, nil
	}
	first, parts, hasParts := strings.Cut(text, ".")
	z, err := parse.Zxid(first)
	if c.Zxid = bucket.Zxid(z); err == nil && hasParts {
		c.Parts, err = strconv.Atoi(parts)
	}
	if err != nil || c.Parts < 0 {
		return c, badRequest("a place in a history must be a zxid in hex, or the next or previous of another page")
	}
	return c, nil
}

// formatCursor returns "" for the place before the first transaction.
func formatCursor(c bucket.VersionCursor) string {
	if c.Zxid == 0 {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprint(c.Zxid, ".", c.Parts), ".0")
}

// readUpTo returns the page that ends at a cursor, and the cursor at its start. A history can be searched only
// from newer to older, so this reads all the pages before that one too, several at a time.
func (r *request) readUpTo(
	j *job, q bucket.VersionQuery, end bucket.VersionCursor, matches func(*bucket.Version) bool, limit int,
) (page bucket.VersionPage, start string, err error) {
	var kept []bucket.Version
	var matched, size int
	count := func(v *bucket.Version, sign int) {
		if size += sign * (len(v.Path) + len(v.Data)); matches(v) {
			matched += sign
		}
	}
	for ; ; q.From, q.Limit = *page.Next, min(4*q.Limit, searchedAtOnce) {
		if page, err = r.Bucket.ReadVersions(j.ctx, q); err != nil {
			return page, "", err
		}
		for _, v := range page.Versions {
			if end.IsNewerThan(v.Older()) {
				break
			}
			kept = append(kept, v)
			for count(&v, 1); len(kept) > 1 && (matched > limit || size > versionBytes || len(kept) > searchedAtOnce); kept = kept[1:] {
				count(&kept[0], -1)
				start = formatCursor(kept[0].Older())
			}
		}
		switch page.Versions = kept; {
		case page.Next == nil || end.IsNewerThan(*page.Next):
			end.Timeline = q.From.Timeline
			page.End, page.Reached, page.Next, page.Damage = bucket.EndLimit, end, &end, nil
			return page, start, nil
		case !page.Next.IsNewerThan(end):
			return page, start, nil
		case page.End != bucket.EndLimit: // No page spans a gap.
			kept, matched, size, start = nil, 0, 0, formatCursor(*page.Next)
		}
	}
}
