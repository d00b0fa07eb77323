//go:build torture && linux

package torture

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file ends a run with great losses, of the bucket's objects and then of disks, while the tree rests.

// wantTreeToOutliveObjects deletes the bucket's data, and then its owner's records
// too. No write follows, so no later snapshot can hide a failure to heal.
func (c *cluster) wantTreeToOutliveObjects(want tree) {
	for _, loss := range []struct {
		name string
		pick func(key string) bool
	}{
		{"all but the owner's records", func(key string) bool { return !isOwnersRecord(key) }},
		{"every object", func(string) bool { return true }},
	} {
		gaps := c.gaps()
		c.bucket.remove(loss.pick)
		c.until("the loss of "+loss.name+" to count as a gap", func() error {
			before := gaps
			if gaps = c.gaps(); gaps <= before {
				// A snapshot that was due from the last writes would leave nothing to heal.
				c.bucket.remove(func(key string) bool { return strings.Contains(key, "/snapshots/") })
				return fmt.Errorf("zk_bucket_gaps is %d in all", gaps)
			}
			return nil
		})
		c.awaitRestorableTip()
		restored, _ := c.restore()
		c.must(compareTrees(want, map[string]tree{"the bucket": restored}))
		c.awaitReplicaTree(want)
		c.t.Logf("after the loss of %s, the bucket restores that tree again", loss.name)
	}
}

var gapsLine = regexp.MustCompile(`zk_bucket_gaps\t(\d+)`)

// gaps adds up zk_bucket_gaps. An election takes that back to zero.
func (c *cluster) gaps() (sum int) {
	for _, m := range c.Members {
		answer, err := client.FourLetterWord(m.Addr, "mntr")
		c.must(err)
		if found := gapsLine.FindStringSubmatch(answer); found != nil {
			count, err := strconv.Atoi(found[1])
			c.must(err)
			sum += count
		}
	}
	return sum
}

// wantTreeToOutliveDisks kills all servers, and rolls back or wipes a quorum's
// disks or all disks. The bucket is flushed first, so nothing at all may be lost.
func (c *cluster) wantTreeToOutliveDisks() {
	const quorum = serverCount/2 + 1
	for _, loss := range []struct {
		name  string
		harm  func(*rig.Member)
		disks int
	}{
		{"rolled back", c.rollBack, quorum}, {"rolled back", c.rollBack, serverCount},
		{"wiped", c.wipe, quorum}, {"wiped", c.wipe, serverCount},
	} {
		c.backUpAll()
		want := c.changeTree()
		c.until("the bucket to be ready for a fork", c.checkForkable)
		for _, m := range c.Members {
			m.Kill()
		}
		for _, m := range c.Members[:loss.disks] {
			loss.harm(m)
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
		c.awaitReplicaTree(want)
		c.t.Logf("with %d disks %s, five servers and the replica have the latest tree again", loss.disks, loss.name)
	}
}

// changeTree returns a tree that no backup has.
func (c *cluster) changeTree() (changed tree) {
	c.until("a write", func() error {
		err := withSession(c.t.Context(), c.Members[0].Addr, func(conn *client.Conn) error {
			_, err := do(conn, proto.Request{Op: proto.OpSetData, Path: "/", Version: proto.AnyVersion})
			return err
		})
		if err == nil {
			changed, err = c.readTree(c.Members[0].Addr)
		}
		return err
	})
	return changed
}

// checkForkable flushes the bucket. Its heartbeat must also have caught up with the last reconfig, or a fork rightly waits.
func (c *cluster) checkForkable() error {
	if err := c.flush(); err != nil {
		return err
	}
	output, err := c.operator.Command("bucket", "status", "--json")
	if err != nil {
		return errors.New(output)
	}
	var status bucket.Status
	c.must(json.NewDecoder(strings.NewReader(output)).Decode(&status))
	if voters := status.Heartbeat.Voters; len(voters) != serverCount {
		return fmt.Errorf("its heartbeat names the voters %v", voters)
	}
	return nil
}
