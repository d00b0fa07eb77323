//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// This file moves the lead, and requires that a run has put held connections to the test.

// holdKeys count what a run must have brought about.
var holdKeys = []string{"zk_held_connections_resumed", "zk_writes_proposed_again"}

// transfer asks for a target to lead or, if it does, to give that up. Other faults may keep either from happening.
func (c *cluster) transfer(f *fault) {
	m := c.Members[f.Targets[0]-1]
	c.transfers.Go(func() {
		word := "rqld"
		if strings.Contains(c.ask(m, "srvr"), "Mode: leader") {
			word = "ydld"
		}
		c.ask(m, word)
	})
}

// ask allows for the second that a word waits after the last change of leader.
func (c *cluster) ask(m *rig.Member, word string) string {
	ctx, cancel := context.WithTimeout(c.t.Context(), longestFault*c.tick)
	defer cancel()
	answer, _ := client.Dialer{}.Ask(ctx, m.Addr, word) // A server that is down says nothing.
	return answer
}

// countHolds notes the highest counts, as they begin again with each process.
func (r *run) countHolds() {
	for _, m := range r.Members {
		for line := range strings.Lines(r.ask(m, "mntr")) {
			key, text, _ := strings.Cut(strings.TrimSpace(line), "\t")
			if n, err := strconv.Atoi(text); err == nil {
				r.peaks[key] = max(r.peaks[key], n)
			}
		}
	}
}

// wantHoldsTried goes on with transfers alone, if a short run has caught no write in flight.
func (r *run) wantHoldsTried() {
	r.until("connections to be held, and their writes proposed again", func() (err error) {
		for _, key := range holdKeys {
			if r.peaks[key] == 0 {
				err = errors.Join(err, fmt.Errorf("%s is 0 on every server", key))
			}
		}
		if err != nil {
			leader := r.settle()
			r.play(faultRound{{Kind: faultTransfer, For: r.tick, Targets: []int{leader.ID}}}, leader)
			r.recover()
		}
		return err
	})
	for _, key := range holdKeys {
		r.t.Logf("%s reached %d on one server", key, r.peaks[key])
	}
}
