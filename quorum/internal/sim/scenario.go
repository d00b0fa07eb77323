package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	maxSeats           = 9
	observerMasterPort = 3
)

// scenario is what a seed fixes before its run begins.
type scenario struct {
	seats []seat // By id, from 1.

	tick                 time.Duration
	initLimit, syncLimit int
	windowBytes          int
	rolloverAt           uint32

	// The most that these take while all is well.
	latency, fsync, wakeUp time.Duration
	staggering             time.Duration // Between the first boots.

	// With forks, all the servers share a bucket, and may lose any number of disks.
	forks     bool
	bucketLag time.Duration

	reconfigurable  bool
	observerMasters bool
	bareDiffs       bool // A DIFF or a TRUNC comes without a header, as Apache's do.

	storms int
	// faults holds only some kinds: those that are rare beside others get runs to themselves.
	faults []fault
	// During a storm, one in so many:
	tearOdds   int // Of the disk's tasks is torn.
	ambushOdds int // Of a sync's steps draws a fault.
	boastOdds  int // Of the searches for a leader is misled.
}

// seat is one machine's place in the ensemble.
type seat struct {
	id        int64
	observer  bool
	unlisted  bool  // Only its own configuration names it.
	lazy      bool  // As with syncEnabled=false.
	spare     bool  // No list names it until a reconfig does.
	weight    int64 // Unless the seats are ungrouped.
	group     int64 // 0 without groups.
	joinsLate bool  // It abstains until it has been synced.
	hasBucket bool
}

func drawScenario(d dice) scenario {
	s := scenario{
		seats:       drawSeats(d),
		tick:        pick(d, 200*time.Millisecond, 500*time.Millisecond, 2*time.Second),
		initLimit:   d.between(3, 10),
		syncLimit:   d.between(2, 5),
		windowBytes: pick(d, 1, 256, 1<<10, 4<<10, 1<<20),
		rolloverAt:  pick[uint32](d, 12, 40, math.MaxUint32, math.MaxUint32),
		latency:     d.span(100*time.Microsecond, 20*time.Millisecond),
		fsync:       d.span(100*time.Microsecond, 30*time.Millisecond),
		wakeUp:      d.span(10*time.Microsecond, 2*time.Millisecond),
		staggering:  d.span(2*time.Millisecond, 2*time.Second),
		storms:      d.between(1, 2),
		tearOdds:    pick(d, 0, 0, 6, 20),
		ambushOdds:  pick(d, 0, 4, 12, 30),
		boastOdds:   pick(d, 0, 0, 3, 8),
	}
	s.forks = d.oneIn(3)
	s.addMembershipChanges(d)
	s.bucketLag = d.span(time.Millisecond, 2*time.Second)
	for i := range s.seats {
		s.seats[i].hasBucket = s.seats[i].hasBucket || s.forks
		s.seats[i].unlisted = s.seats[i].unlisted && !s.forks
	}
	if d.oneIn(6) {
		s.faults = []fault{kill, stop}
	} else if d.oneIn(8) {
		s.faults = []fault{kill, wipe, wipeMany}
	}
	for len(s.faults) == 0 {
		for f := range faultKinds {
			if d.oneIn(2) {
				s.faults = append(s.faults, f)
			}
		}
	}
	s.observerMasters, s.bareDiffs = d.oneIn(2), d.oneIn(4)
	return s
}

func drawSeats(d dice) []seat {
	voters, observers := pick(d, 1, 3, 3, 3, 3, 3, 5, 5), pick(d, 0, 0, 0, 1, 1, 2)
	abstainers, allHaveBuckets := pick(d, 0, 0, d.between(0, voters/2)), d.oneIn(2)
	seats := make([]seat, voters+observers)
	for rank, i := range d.Perm(len(seats)) {
		s := seat{id: int64(i + 1), observer: rank >= voters, joinsLate: rank < abstainers}
		s.unlisted, s.lazy = s.observer && d.oneIn(2), s.observer && d.oneIn(2)
		// Unlisted observers cannot find each other, so under a leader without a bucket two would both ship.
		hasRival := s.unlisted && slices.ContainsFunc(seats, func(other seat) bool { return other.unlisted && other.hasBucket })
		s.hasBucket = allHaveBuckets || !hasRival && d.oneIn(2)
		seats[i] = s
	}
	return seats
}

// addMembershipChanges gives some scenarios groups and weights, and some reconfigs.
func (s *scenario) addMembershipChanges(d dice) {
	switch d.IntN(8) {
	case 0:
		for i := range s.seats {
			if seat := &s.seats[i]; !seat.observer {
				seat.group, seat.weight, seat.joinsLate = int64(d.between(1, 3)), pick[int64](d, 0, 1, 1, 1, 3), false
			}
		}
		s.seats[slices.IndexFunc(s.seats, func(seat seat) bool { return !seat.observer })].weight++
	case 1, 2:
		s.reconfigurable = true
		for range d.between(0, 2) {
			s.seats = append(s.seats, seat{id: int64(len(s.seats) + 1), spare: true, joinsLate: true})
		}
		for i := range s.seats {
			// Servers that no list names cannot agree on a shipper, so every leader must be able to ship.
			s.seats[i].lazy, s.seats[i].unlisted, s.seats[i].hasBucket = false, false, true
		}
	}
}

func (s seat) line() ensemble.Member {
	return ensemble.Member{
		ID: s.id, Host: fmt.Sprint("sim", s.id), QuorumPort: 1, ElectionPort: 2, Observer: s.observer,
		Grouped: s.group != 0, Group: s.group, Weight: s.weight,
	}
}

// firstMembers returns the list that the ensemble begins with.
func (s *scenario) firstMembers() (members ensemble.Members) {
	for _, seat := range s.seats {
		if !seat.unlisted && !seat.spare {
			members = append(members, seat.line())
		}
	}
	return members
}

// configOf returns what a machine's zoo.cfg says.
func (s *scenario) configOf(self seat) ensemble.Config {
	cfg := ensemble.Config{ID: self.id, Tick: s.tick, InitLimit: s.initLimit, SyncLimit: s.syncLimit, ObserverSyncs: !self.lazy}
	cfg.Reconfigurable, cfg.PeersAuthenticate = s.reconfigurable, true // Or unlisted observers would be refused.
	if s.observerMasters {
		cfg.ObserverMasterPort = observerMasterPort
	}
	for _, other := range s.seats {
		if !other.unlisted && !other.spare || other == self {
			cfg.Members = append(cfg.Members, other.line())
		}
	}
	return cfg
}

func (s *scenario) ticks(n int) time.Duration { return time.Duration(n) * s.tick }

// longestTimeout is the longest that a peer waits for another.
func (s *scenario) longestTimeout() time.Duration { return s.ticks(s.initLimit + s.syncLimit) }
