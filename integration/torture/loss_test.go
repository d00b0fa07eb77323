//go:build torture && linux

package torture

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/internal/bucket"
)

// This file ends a run with the losses that no round may bring, since they end every session.

// wantTreeToOutliveDisks kills all servers and wipes a quorum's disks, and then
// does so with all disks. The bucket is flushed first, so nothing at all may be lost.
func (c *cluster) wantTreeToOutliveDisks(want tree) {
	for i, wiped := range []int{serverCount/2 + 1, serverCount} {
		c.until("the bucket to be ready for a fork", func() error { return c.checkForkable(1 + i) })
		for _, m := range c.Members {
			m.Kill()
		}
		for _, m := range c.Members[:wiped] {
			m.Wipe()
			c.newDisk(m)
		}
		for _, m := range c.Members {
			m.Launch()
		}
		c.settle()
		c.until("every server's tree", func() error {
			copies, err := c.readTrees(c.Members)
			if err == nil {
				c.must(compareTrees(want, copies))
			}
			return err
		})
		c.t.Logf("after the loss of %d disks, five servers have that tree again", wiped)
	}
}

// checkForkable flushes the bucket. Its heartbeat must also have caught up with the last reconfig, or a fork rightly waits.
func (c *cluster) checkForkable(timeline int) error {
	if err := c.flush(); err != nil {
		return err
	}
	output, err := c.operator.Command("bucket", "status", "--json")
	if err != nil {
		return errors.New(output)
	}
	var status bucket.Status
	c.must(json.NewDecoder(strings.NewReader(output)).Decode(&status))
	if status.Timeline.Timeline < timeline {
		c.t.Fatalf("a quorum's disks were lost, and the bucket is still on timeline %d", status.Timeline.Timeline)
	}
	if voters := status.Heartbeat.Voters; len(voters) != serverCount {
		return fmt.Errorf("its heartbeat names the voters %v", voters)
	}
	return nil
}
