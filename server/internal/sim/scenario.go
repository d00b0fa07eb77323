package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

const (
	// hangBeats is how long a request may hang before its driver gives it up, as by default.
	hangBeats = 3
	// stillBeats is how long the product lets a bucket stand still before it replaces the owner.
	stillBeats = 5
	// windowBeats is a short bucket.retain. Half of it must outlast the twelve beats between two inspections.
	windowBeats = 30
)

// scenario is what a seed decides before the run. Its times are a few beats, so that a run is cheap.
type scenario struct {
	isEnsemble, hasObserver bool
	durabilities            []string // Each start takes one of them.
	phases, rivals          int

	beat, latency, think time.Duration
	syncLimit            int
	shipsPerBeat         int
	snapCount            int
	isPaged              bool
	hasShortWindow       bool
	hasShortBacklog      bool

	// A run with fewer kinds of fault has fewer excuses for a broken rule.
	hasCopies, hasDamage, hasOperator bool

	hasPipelines, hasMasters, hasPriority bool
}

func drawScenario(r seeded.Random) scenario {
	s := scenario{
		isEnsemble:   r.OneIn(10),
		durabilities: seeded.Pick(r, []string{"async"}, []string{"sync"}, []string{"async"}, []string{"sync"}, []string{"async", "sync"}),
		phases:       seeded.Pick(r, 1, 1, 1, 2),
		beat:         seeded.Pick(r, 200*time.Millisecond, 500*time.Millisecond, time.Second),
		rivals:       r.Between(1, 2),
		syncLimit:    r.Between(3, 5),
		shipsPerBeat: seeded.Pick(r, 1, 2, 5),
		snapCount:    seeded.Pick(r, 6, 30, 1000),

		isPaged: r.OneIn(3), hasShortWindow: r.OneIn(25), hasShortBacklog: r.OneIn(10),
		hasCopies: r.OneIn(2), hasDamage: r.OneIn(4), hasOperator: r.OneIn(5),
	}
	if s.isEnsemble { // A member without a leader polls the others, at a pace that no setting changes.
		s.beat, s.hasObserver, s.phases, s.hasShortWindow = 200*time.Millisecond, r.OneIn(4), 1, false
		s.rivals = seeded.Pick(r, 0, 0, 1)
	}
	if s.hasShortWindow || s.hasShortBacklog {
		s.snapCount = 6
	}
	s.latency, s.think = r.Span(s.beat/500, s.beat/25), r.Span(s.beat/2, 2*s.beat)
	if r.OneIn(40) { // Only a long series of slots is merged while it grows.
		s.think /= 8
	}
	if s.hasPipelines = s.isEnsemble && r.OneIn(2); s.hasPipelines {
		s.hasMasters, s.hasPriority = s.hasObserver && r.OneIn(2), r.OneIn(5)
	}
	return s
}

func (s scenario) isAlwaysSync() bool        { return slices.Equal(s.durabilities, []string{"sync"}) }
func (s scenario) beats(n int) time.Duration { return time.Duration(n) * s.beat }
func (s scenario) lease() time.Duration      { return s.beats(s.syncLimit) }

// settings returns those of a process on m.
func (w *world) settings(m *machine, durability string) map[string]string {
	settings := map[string]string{
		"tickTime": strconv.FormatInt(w.beat.Milliseconds(), 10), "preAllocSize": "1", "snapCount": strconv.Itoa(w.snapCount),
		"4lw.commands.whitelist": "mntr,rqld,ydld",

		"bucket.durability":          durability,
		"bucket.heartbeat":           w.beat.String(),
		"bucket.shipInterval":        (w.beat / time.Duration(w.shipsPerBeat)).String(),
		"bucket.drainTimeout":        w.beats(2).String(),
		"bucket.minSnapshotInterval": w.beats(2).String(),
	}
	if w.isEnsemble || durability == "sync" {
		settings["syncLimit"] = strconv.Itoa(w.syncLimit)
	}
	if w.hasShortWindow {
		settings["bucket.retain"], settings["bucket.verifyInterval"] = w.beats(windowBeats).String(), w.beats(windowBeats).String()
	}
	if w.hasShortBacklog {
		settings["bucket.maxBacklog"] = "1"
	}
	if w.hasPipelines {
		settings["maxSessionTimeout"] = strconv.FormatInt(w.beats(pipelineBeats).Milliseconds(), 10)
	}
	if w.hasMasters {
		settings["observerMasterPort"] = "2191"
	}
	if w.hasPriority && m.myid() == 1 {
		settings["leaderPriority"] = "1"
	}
	if w.isEnsemble {
		settings["myid"], settings["initLimit"] = strconv.Itoa(m.myid()), "10"
		for _, member := range m.site.machines {
			role := "participant"
			if member.isObserver() {
				role = "observer"
			}
			settings[fmt.Sprint("server.", member.myid())] = fmt.Sprintf("%s:2888:%d:%s", member.ip, electionPort, role)
		}
	}
	return settings
}
