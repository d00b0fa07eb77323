//go:build interop

package speed

import (
	"fmt"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/integration/internal/steady"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// This file measures what go-zookeeper's writers notice of planned work on three members, and of a lost leader.

const (
	steadyWriters = 30
	aimedPause    = 20 * time.Millisecond
	// wordGap is how often a member lets a word move the lead.
	wordGap = 1100 * time.Millisecond
)

func measureHandOver(b *testing.B) {
	c := newCluster(b, rig.Paddock, 3).start()
	writers := steady.Start(b, c.addrs(), steadyWriters, 0)
	pause := line{againstAim, "Longest write across a hand-over", seconds}
	pause.record(baseline, aimedPause.Seconds())
	for range 5 * *runs {
		to := c.ensemble.Except(c.ensemble.AwaitLeader())[0]
		time.Sleep(wordGap)
		writers.Take()
		_, err := client.FourLetterWord(to.Addr, "rqld")
		must(b, err)
		to.Await("the lead", func() error {
			if leader := c.ensemble.AwaitLeader(); leader != to {
				return fmt.Errorf("%s has it", leader)
			}
			return nil
		})
		pause.record(subject, unnoticed(b, writers).Seconds())
	}
}

func measureLostLeader(b *testing.B) {
	c := newCluster(b, rig.Paddock, 3).start()
	for range 3 * *runs {
		leader := c.ensemble.AwaitLeader()
		others := c.ensemble.Except(leader)
		writers := steady.Start(b, []string{others[0].Addr, others[1].Addr}, steadyWriters, 0)
		leader.Kill()
		line{againstAim, "Longest write on a follower as the leader is killed", seconds}.record(subject, unnoticed(b, writers).Seconds())
		writers.Stop()
		c.ensemble.Start(leader)
	}
}

func unnoticed(b *testing.B, writers *steady.Writers) (pause time.Duration) {
	got := writers.Take()
	if got.Errors+got.Disconnections > 0 {
		b.Fatalf("the writers have noticed %+v", got)
	}
	return got.Pause
}

func measureRollingRestart(b *testing.B, kind rig.Kind) {
	c := newCluster(b, kind, 3).start()
	writers := steady.Start(b, c.addrs(), steadyWriters, 0)
	var all steady.Noticed
	for range 3 * *runs {
		for _, m := range c.ensemble.Members {
			c.ensemble.Swap(m, kind)
			got := writers.Take()
			all.Errors, all.Disconnections = all.Errors+got.Errors, all.Disconnections+got.Disconnections
		}
	}
	fmt.Printf("  %d rolling restarts of %s: %d writes of unknown outcome in %d closes\n", 3**runs, kind, all.Errors, all.Disconnections)
}
