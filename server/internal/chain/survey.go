package chain

import (
	"cmp"
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// A large multiRead must show one moment, yet hold up no commit. So its parts are looked up in slices,
// while commits note which paths they change. At its moment, only those are looked up again.

// survey is the findings of a multiRead so far.
type survey struct {
	found   []finding
	buckets []uint16 // Of each part's path, in [changeLog.latest].
	asOf    int64    // No change up to this zxid is missing from any finding.
}

// changeLog needs the state's lock, but for its count.
type changeLog struct {
	surveys atomic.Int32 // Without any, it notes nothing.
	// latest has the last zxid that changed any of the paths that share a bucket.
	latest [1 << 14]int64
}

var pathSeed = maphash.MakeSeed()

func (l *changeLog) bucketOf(path string) uint16 {
	return uint16(maphash.String(pathSeed, cmp.Or(path, "/")) % uint64(len(l.latest)))
}

func (l *changeLog) note(x *txn.Txn, events []tree.Event) {
	if l.surveys.Load() == 0 {
		return
	}
	for i := range events {
		l.latest[l.bucketOf(events[i].Path)] = x.Zxid
	}
	if x.Type == proto.OpSetACL { // It has no event.
		l.latest[l.bucketOf(x.Path)] = x.Zxid
	}
}

func (next *request) needsSurvey() bool {
	return next.Op == proto.OpMultiRead && len(next.Parts)+next.aclUnits > sliceUnits && next.code == proto.OK
}

// advanceSurvey brings the survey of read nearly up to date. It reports false if the connection closes first.
func (c *Client) advanceSurvey(read *request) bool {
	chain, parts := c.chain, read.Parts
	if c.survey == nil {
		chain.changes.surveys.Add(1)
		c.survey = &survey{make([]finding, len(parts)), make([]uint16, len(parts)), -1}
		for i := range parts {
			c.survey.buckets[i] = chain.changes.bucketOf(parts[i].Path)
		}
	}
	var began int64
	for next := 0; next < len(parts); chain.betweenSteps() {
		if !c.takeTurn(sliceUnits) {
			return false
		}
		chain.state.RLock()
		if next == 0 {
			began = chain.tree.Zxid()
		}
		var units int
		next, units = c.lookUpStale(parts, next, sliceUnits)
		chain.state.RUnlock()
		c.turnsAccount.Charge(units)
		c.endTurn()
	}
	c.survey.asOf = began
	return true
}

// lookUpStale goes on from a part until it has spent maxUnits. It needs the state's lock, and no transaction half applied.
func (c *Client) lookUpStale(parts []proto.Request, from, maxUnits int) (next, units int) {
	defer c.who.RememberVerdicts()()
	s, met := c.survey, longACLs{}
	for next = from; next < len(parts) && units < maxUnits; next++ {
		part := &parts[next]
		if s.asOf < 0 {
			c.chain.tree.Prefetch(next, len(parts), func(i int) string { return parts[i].Path })
		}
		// A query depends on other znodes too, and the server changes its own with no event.
		if c.chain.changes.latest[s.buckets[next]] > s.asOf || isQuery(part) || strings.HasPrefix(part.Path, tree.SystemPath) {
			c.findNode(part, &s.found[next])
			units += 1 + met.unitsFor(s.found[next].node.ACL)
		}
	}
	return next, units
}

func (c *Client) endSurvey() {
	if c.survey != nil {
		c.survey = nil
		c.chain.changes.surveys.Add(-1)
	}
}
