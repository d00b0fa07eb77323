package console

import (
	"bytes"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// searchedAtOnce is how many versions a search looks through for one page.
const searchedAtOnce = 10_000

// pickVersions marks the newest that match, by their places in the page. If it leaves any out, it has the page end before those.
func pickVersions(page *bucket.VersionPage, matches func(*bucket.Version) bool, limit int) map[int]bool {
	picked, last := map[int]bool{}, 0
	for i := range page.Versions {
		if !matches(&page.Versions[i]) {
			continue
		}
		if len(picked) == limit {
			next := page.Versions[last].Older()
			page.End, page.Reached, page.Next, page.Damage = bucket.EndLimit, next, &next, nil
			break
		}
		picked[i], last = true, i
	}
	return picked
}

// mentions takes an id or an address only whole, or a search for a number would find every version.
func mentions(v *bucket.Version, path, text string) bool {
	if bytes.Contains(v.Data, []byte(text)) || text == v.Zxid.String() || text == health.SessionID(v.Session).String() {
		return true
	}
	names := []string{strings.TrimPrefix(v.Path, path)} // A deleted child's.
	if a := v.Author; a != nil {
		if names = append(names, a.Users...); text == a.Address.String() {
			return true
		}
	}
	if v.ACL != (acl.List{}) {
		for entry := range v.ACL.All() {
			names = append(names, entry.Scheme+":"+entry.ID)
		}
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, text) })
}
