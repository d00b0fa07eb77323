package bucket_test

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/purge"
)

func TestVersionsComeNewestFirstInPagesAndAcrossAFork(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		for range 2 {
			_, stop := c.ship()
			c.write(5)
			stop()
			c.beginAt(c.timeline.Next(), c.tree.Zxid())
		}
		var got []string
		for q := (bucket.VersionQuery{Path: "/", Limit: 4}); ; {
			page, err := c.bucket.ReadVersions(t.Context(), q)
			c.must(err)
			for _, v := range page.Versions {
				got = append(got, fmt.Sprint(v.Timeline, ":", v.Version))
			}
			if got = append(got, string(page.End)); page.Next == nil {
				break
			}
			q.From = *page.Next
		}
		if want := "[2:10 2:9 2:8 2:7 limit 2:6 1:5 1:4 1:3 limit 1:2 1:1 window]"; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
