package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	maxServers         = 9
	observerMasterPort = 3
)

// scenario is what a seed fixes before its run begins.
type scenario struct {
	specs []serverSpec // By id, from 1.

	tick                 time.Duration
	initLimit, syncLimit int
	windowBytes          int
	rolloverAt           uint32

	// The longest that these take without faults.
	latency, fsync, wakeUp time.Duration
	bootSpread             time.Duration // The longest time between the first boots.

	// With forks, all the servers share a bucket, and may lose any number of disks.
	forks     bool
	bucketLag time.Duration
	isGated   bool // Commits wait for the bucket.

	reconfigurable  bool
	observerMasters bool
	bareDiffs       bool // A DIFF or a TRUNC comes without a header, as Apache's do.

	hasPriorities bool // Some members have one, or have been drained.

	faultPhases int
	// faults holds only some kinds: those that are rare beside others get runs to themselves.
	faults []fault
	// During a fault phase, these happen once in so many chances, or never if 0:
	tearOdds         int // A disk task fails halfway.
	syncFaultOdds    int // A step of a sync gets a fault.
	inflatedVoteOdds int // A search for a leader gets an inflated vote.
	busyOdds         int // The replica or the service takes long over a task.
}

// serverSpec is one machine's role and settings.
type serverSpec struct {
	id        int64
	observer  bool
	unlisted  bool  // Only its own configuration names it.
	skipsSync bool  // As with syncEnabled=false.
	spare     bool  // No list names it until a reconfig does.
	weight    int64 // Used only with groups.
	group     int64 // 0 without groups.
	joinsLate bool  // It abstains until it has been synced.
	hasBucket bool
	priority  int32
}

func drawScenario(r seeded.Random) scenario {
	s := scenario{
		specs:            drawSpecs(r),
		tick:             seeded.Pick(r, 200*time.Millisecond, 500*time.Millisecond, 2*time.Second),
		initLimit:        r.Between(3, 10),
		syncLimit:        r.Between(2, 5),
		windowBytes:      seeded.Pick(r, 1, 256, 1<<10, 4<<10, 1<<20),
		rolloverAt:       seeded.Pick[uint32](r, 12, 40, math.MaxUint32, math.MaxUint32),
		latency:          r.Span(100*time.Microsecond, 20*time.Millisecond),
		fsync:            r.Span(100*time.Microsecond, 30*time.Millisecond),
		wakeUp:           r.Span(10*time.Microsecond, 2*time.Millisecond),
		bootSpread:       r.Span(2*time.Millisecond, 2*time.Second),
		faultPhases:      r.Between(1, 2),
		tearOdds:         seeded.Pick(r, 0, 0, 6, 20),
		syncFaultOdds:    seeded.Pick(r, 0, 4, 12, 30),
		inflatedVoteOdds: seeded.Pick(r, 0, 0, 3, 8),
		busyOdds:         seeded.Pick(r, 0, 0, 10, 50),
	}
	s.forks = r.OneIn(3)
	s.isGated = s.forks && r.OneIn(2)
	s.addMembershipChanges(r)
	s.bucketLag = r.Span(time.Millisecond, 2*time.Second)
	for i := range s.specs {
		s.specs[i].hasBucket = s.specs[i].hasBucket || s.forks
		s.specs[i].unlisted = s.specs[i].unlisted && !s.forks
	}
	if r.OneIn(6) {
		s.faults = seeded.Pick(r, []fault{kill, stop}, []fault{kill, stop, handOver, handOver, drain})
	} else if r.OneIn(8) {
		s.faults = []fault{kill, wipe, wipeMany, rollBack}
	}
	if s.forks && !s.isGated && slices.ContainsFunc(s.specs, func(spec serverSpec) bool { return spec.observer }) && r.OneIn(2) {
		s.faults, s.bucketLag = []fault{kill, wipeVoters}, 2*time.Second // Only the observers then have the last writes.
	}
	for len(s.faults) == 0 {
		for _, f := range allFaults {
			if r.OneIn(2) {
				s.faults = append(s.faults, f)
			}
		}
	}
	s.observerMasters, s.bareDiffs = r.OneIn(2), r.OneIn(4)
	if s.hasPriorities = r.OneIn(6); s.hasPriorities {
		for i := range s.specs {
			s.specs[i].priority = seeded.Pick[int32](r, 0, 0, 1, 2)
		}
	}
	return s
}

func drawSpecs(r seeded.Random) []serverSpec {
	voters, observers := seeded.Pick(r, 1, 3, 3, 3, 3, 3, 5, 5), seeded.Pick(r, 0, 0, 0, 1, 1, 2)
	abstainers, allHaveBuckets := seeded.Pick(r, 0, 0, r.Between(0, voters/2)), r.OneIn(2)
	specs := make([]serverSpec, voters+observers)
	for rank, i := range r.Perm(len(specs)) {
		s := serverSpec{id: int64(i + 1), observer: rank >= voters, joinsLate: rank < abstainers}
		s.unlisted, s.skipsSync = s.observer && r.OneIn(2), s.observer && r.OneIn(2)
		// Unlisted observers cannot find each other, so under a leader without a bucket two would both ship.
		hasOtherShipper := s.unlisted && slices.ContainsFunc(specs, func(other serverSpec) bool { return other.unlisted && other.hasBucket })
		s.hasBucket = allHaveBuckets || !hasOtherShipper && r.OneIn(2)
		specs[i] = s
	}
	return specs
}

// addMembershipChanges gives some scenarios groups and weights, and some reconfigs.
func (s *scenario) addMembershipChanges(r seeded.Random) {
	switch r.IntN(8) {
	case 0:
		for i := range s.specs {
			if spec := &s.specs[i]; !spec.observer {
				spec.group, spec.weight, spec.joinsLate = int64(r.Between(1, 3)), seeded.Pick[int64](r, 0, 1, 1, 1, 3), false
			}
		}
		s.specs[slices.IndexFunc(s.specs, func(spec serverSpec) bool { return !spec.observer })].weight++
	case 1, 2:
		s.reconfigurable = true
		for range r.Between(0, 2) {
			s.specs = append(s.specs, serverSpec{id: int64(len(s.specs) + 1), spare: true, joinsLate: true})
		}
		for i := range s.specs {
			// Servers that no list names cannot agree on a shipper, so every leader must be able to ship.
			s.specs[i].skipsSync, s.specs[i].unlisted, s.specs[i].hasBucket = false, false, true
		}
	}
}

func (s serverSpec) line() ensemble.Member {
	return ensemble.Member{
		ID: s.id, Host: fmt.Sprint("sim", s.id), QuorumPort: 1, ElectionPort: 2, Observer: s.observer,
		Grouped: s.group != 0, Group: s.group, Weight: s.weight,
	}
}

// firstMembers returns the list that the ensemble begins with, and with it the line of server self, unless that is 0.
func (s *scenario) firstMembers(self int64) (members ensemble.Members) {
	for _, spec := range s.specs {
		if !spec.unlisted && !spec.spare || spec.id == self {
			members = append(members, spec.line())
		}
	}
	return members
}

// configOf returns what a machine's zoo.cfg says.
func (s *scenario) configOf(self serverSpec) ensemble.Config {
	cfg := ensemble.Config{ID: self.id, Tick: s.tick, InitLimit: s.initLimit, SyncLimit: s.syncLimit, ObserverSyncs: !self.skipsSync, Priority: self.priority}
	cfg.Reconfigurable, cfg.PeersAuthenticate = s.reconfigurable, true // Or unlisted observers would be refused.
	if s.observerMasters {
		cfg.ObserverMasterPort = observerMasterPort
	}
	cfg.Members = s.firstMembers(self.id)
	return cfg
}

func (s *scenario) ticks(n int) time.Duration { return time.Duration(n) * s.tick }

// longestTimeout is the longest that a peer waits for another.
func (s *scenario) longestTimeout() time.Duration { return s.ticks(s.initLimit + s.syncLimit) }
