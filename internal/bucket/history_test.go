package bucket_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/purge"
)

func TestHistoryReadsLabelsOnlyOfTimelinesThatChanged(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		for range 9 {
			c.begin(c.timeline.Next())
		}
		var known bucket.History
		read := func() (labels []string) {
			c.store.takeCalls("")
			var err error
			known, err = c.bucket.History(t.Context(), known)
			c.must(err)
			return slices.DeleteFunc(c.store.takeCalls("get"), func(call string) bool { return strings.HasSuffix(call, ".json") })
		}
		if labels := read(); len(labels) < 8 || len(known) != 8 || known[0].Timeline.Timeline != 3 {
			t.Fatalf("read %q for %+v", labels, known)
		}
		if labels := read(); len(labels) > 0 || len(known[0].Restorable) != 1 || len(known[0].NewestSnapshots) != 1 {
			t.Errorf("with nothing changed, read %q for %+v", labels, known)
		}

		c.store.remove(c.store.keys("3/snapshots/")...)
		_, stop := c.ship()
		c.write(3)
		stop()
		labels := read()
		if slices.ContainsFunc(labels, func(call string) bool { return !strings.HasPrefix(call, "get 10/") }) {
			t.Errorf("read %q", labels)
		}
		if expired, current := known[0], known[7]; len(expired.Restorable) > 0 || current.Restorable[0].To.Zxid <= current.Timeline.Base {
			t.Errorf("the changes do not show in %+v and %+v", expired, current)
		}
	})
}
