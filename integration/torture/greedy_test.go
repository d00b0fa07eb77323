//go:build torture && linux

package torture

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/greedy"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

var greedFlag = flag.Float64("greed", 0.02, "the size of the greedy clients, where 1 is that of the benchmarks")

const (
	bystanderSession = 10 // Ticks.
	// harmsForVerdict is how often in a row greedy clients must do harm, with none between them.
	harmsForVerdict = 3
)

// greed is the greedy clients of a round.
type greed map[*fault][]*greedy.Load

// prepareGreed comes before a round, while all servers serve.
func (c *cluster) prepareGreed(round faultRound) {
	c.greed = greed{}
	for _, f := range round {
		for _, i := range f.Greedy {
			target := greedy.Target{Addr: c.Members[f.Targets[0]-1].Addr, Size: *greedFlag}
			c.until("a greedy client", func() error {
				l, err := greedy.All[i].Prepare(c.t.Context(), target)
				if err != nil {
					return errors.Join(err, c.removeZnodes(greedy.All[i]))
				}
				c.greed[f] = append(c.greed[f], l)
				return nil
			})
		}
	}
}

func (g greed) take(step faultStep) {
	for _, l := range g[step.fault] {
		if step.Begins {
			l.Start()
		} else {
			l.Stop()
		}
	}
}

// clearGreed keeps the tree small.
func (c *cluster) clearGreed(round faultRound) {
	for _, f := range round {
		for _, i := range f.Greedy {
			c.until("a greedy client's znodes to go", func() error { return c.removeZnodes(greedy.All[i]) })
		}
	}
}

func (c *cluster) removeZnodes(of greedy.Client) error {
	return withSession(c.t.Context(), c.Members[0].Addr, of.RemoveZnodes)
}

// wantGreedHarmless carries out a round that has only greedy clients. A busy machine also brings elections,
// so harm counts only if it comes each time that the round is repeated, and never in as long a time without it.
func (c *cluster) wantGreedHarmless(round faultRound) {
	for harms := 1; ; harms++ {
		harm := c.harmDuring(func() { c.carryOut(round) })
		if harm == nil {
			return
		}
		if other := c.harmDuring(func() { time.Sleep(round[0].At + round[0].For) }); other != nil {
			c.t.Logf("the machine is too busy to judge greedy clients: without them, %v", other)
			return
		}
		if harms == harmsForVerdict {
			c.t.Fatalf("%v did harm %d times in a row: %v", round[0], harms, harm)
		}
		c.t.Logf("%v is repeated, since %v", round[0], harm)
	}
}

// harmDuring returns an error if work brings an election, or ends the session of a bystander on any server.
func (c *cluster) harmDuring(work func()) error {
	epoch := c.epoch()
	var bystanders []*greedy.Probe
	for _, m := range c.Members {
		c.until("a bystander's session", func() error {
			probe, err := greedy.Bystander(m.Addr, bystanderSession*c.tick).Start(c.t.Context())
			if err == nil {
				bystanders = append(bystanders, probe)
			}
			return err
		})
	}
	work()
	ended, expiries := time.Now(), 0
	for _, probe := range bystanders {
		c.until("an answer to a bystander", func() error { return probe.WantServed(ended) })
		expiries += probe.Stop(ended, ended).Expiries
	}
	if elections := c.epoch() - epoch; elections > 0 || expiries > 0 {
		return fmt.Errorf("there were %d elections, and %d bystanders' sessions expired", elections, expiries)
	}
	return nil
}

func (c *cluster) epoch() (epoch int64) {
	c.until("the leader's epoch", func() error {
		status, err := c.settle().Status()
		epoch = zxid.Epoch(status.Zxid)
		return err
	})
	return epoch
}
