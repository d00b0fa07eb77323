package server_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var reconfigurable = settings{"reconfigEnabled": "true", "skipACL": "yes"}

func (p *peer) id() string { return p.config.Settings["myid"] }

func (p *peer) line() string { return "server." + p.id() + "=" + p.config.Settings["server."+p.id()] }

// newGrowingEnsemble returns members, and spares whose lists name the members and themselves.
func newGrowingEnsemble(t *testing.T, voters, spares int) (members, others peers) {
	all := newEnsemble(t, voters+spares, 0, reconfigurable)
	for _, p := range all {
		for _, spare := range all[voters:].without(p) {
			delete(p.config.Settings, "server."+spare.id())
		}
	}
	return all[:voters], all[voters:]
}

func reconfig(joining []string, leaving ...string) proto.Request {
	return proto.Request{Op: proto.OpReconfig, Reconfig: &proto.Reconfig{
		Joining: []byte(strings.Join(joining, ",")), Leaving: []byte(strings.Join(leaving, ",")), FromVersion: -1,
	}}
}

func replaceMembers(lines ...string) proto.Request {
	return proto.Request{Op: proto.OpReconfig, Reconfig: &proto.Reconfig{Members: []byte(strings.Join(lines, ",")), FromVersion: -1}}
}

func (ps peers) lines() (lines []string) {
	for _, p := range ps {
		lines = append(lines, p.line())
	}
	return lines
}

// awaitMembers waits until each member serves with just these server lines.
func (ps peers) awaitMembers(lines ...string) {
	ps[0].t.Helper()
	for _, p := range ps {
		testkit.Await(p.t, "a membership", func() error {
			if conf := p.word("conf"); !strings.Contains(conf, "membership: \n"+strings.Join(lines, "\n")+"\nversion=") {
				return fmt.Errorf("server %s says %s", p.id(), conf)
			}
			return nil
		})
	}
	ps.roles()
}

func TestEnsembleGrowsAndShrinksAndRemembersThatAcrossRestarts(t *testing.T) {
	t.Parallel()
	three, spares := newGrowingEnsemble(t, 3, 2)
	five := slices.Concat(three, spares)
	leader, followers := three.start().roles()
	s := followers[0].dial()
	first := s.do(watchData("/zookeeper/config"))
	if !strings.HasSuffix(string(first.Data), "version=100000000") || first.Stat.Mzxid != 1<<32 {
		t.Errorf("the first membership is %q, with %+v", first.Data, first.Stat)
	}
	spares.start()
	leader.awaitGauge("synced_non_voting_followers", 2, 2)

	s.send(reconfig(spares.lines()), create("/behind-it", ""))
	grown := s.next(proto.OK)
	s.next(proto.OK)
	s.expectEvent(proto.NodeDataChanged, "/zookeeper/config")
	if want := fmt.Sprintf("%s\nversion=%x", strings.Join(five.lines(), "\n"), grown.Zxid); string(grown.Data) != want || grown.Stat.Version != -1 {
		t.Errorf("got %q with %+v, want %q", grown.Data, grown.Stat, want)
	}
	five.awaitMembers(five.lines()...)
	five.stop()

	three[:2].launch().waitFor(`servers \[3 4 5\] out of reach`)
	three[1].stop()
	few := slices.Concat(spares, three[:1])
	spares.start()
	few.roles()
	three[1:].start()
	three[0].dial().send(reconfig(nil, "4", "5"))
	five.awaitMembers(three.lines()...)
	few.stop()
	three[1:].roles()
	three[1].dial().expectData("/behind-it", "")
}

func TestLeaderThatIsRemovedNamesItsSuccessorAndFollowsIt(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	old, rest := all.roles()
	s := old.dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	s.do(reconfig(nil, old.id()))
	all.awaitMembers(rest.lines()...)
	leader, _ := rest.roles()
	leader.awaitLog("the last leader has named the next")
	leader.awaitGauge("synced_non_voting_followers", 1, 1)
	old.dialWith(s.Resume()).do(setData("/lock", "still mine"))
}

func TestReconfigChangesRolesAndPorts(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, reconfigurable).start()
	leader, followers := all.roles()
	p, want := followers[0], leader.fill("kept", 2)
	change := func(p *peer, line string) {
		followers[1].dial().send(reconfig([]string{"server." + p.id() + "=" + line}))
		p.config.Settings["server."+p.id()] = line
		all.without(p).awaitMembers(all.lines()...)
	}
	voter := p.config.Settings["server."+p.id()]
	change(p, strings.Replace(voter, "participant", "observer", 1))
	leader.awaitGauge("synced_observers", 1, 1)
	change(p, voter)
	leader.awaitGauge("synced_followers", 2, 2)

	client := fmt.Sprint("127.0.0.1:", testkit.ReservePort(t))
	change(leader, fmt.Sprintf("127.0.0.1:%d:%d:participant;%s", testkit.ReservePort(t), testkit.ReservePort(t), client))
	testkit.Await(t, "the new client port", func() error {
		if leader.Addr() != client {
			return fmt.Errorf("it is %s", leader.Addr())
		}
		return nil
	})
	all.serve(want)
	p.stop() // The one that has moved must be reachable at its new ports.
	all.without(p).serve(want)
}

func TestReconfigIsRefusedInApachesOrder(t *testing.T) {
	t.Parallel()
	members, spares := newGrowingEnsemble(t, 3, 3)
	members.set("skipACL", "no").set("standaloneEnabled", "true").start()
	stale := reconfig([]string{"nonsense"})
	stale.Reconfig.FromVersion = 7
	taken := "server.9=" + members[0].config.Settings["server.1"]
	for _, p := range members {
		s := p.dial()
		s.expect(proto.BadVersion, stale)
		for _, bad := range []proto.Request{
			reconfig([]string{"nonsense"}), reconfig([]string{"server.9=a:1:2"}), reconfig([]string{taken}), reconfig(nil, "x"),
			reconfig(nil, "2", "3"), replaceMembers(), replaceMembers(append(members.lines(), "group.1=1:2")...),
			reconfig(nil, strings.Repeat("9,", 32<<10), "3"),
		} {
			s.expect(proto.BadArguments, bad)
		}
		s.expect(proto.NewConfigNoQuorum, reconfig(spares.lines()))
		s.expect(proto.NoAuth, reconfig(nil, "3"))
	}

	leader, follower, _ := startTrio(t, nil)
	leader.dial().expect(proto.ReconfigDisabled, reconfig(nil, "3"))
	follower.dial().expect(proto.ReconfigDisabled, reconfig(nil, "3"))
	newMachine(t, reconfigurable).start().dial().expect(proto.Unimplemented, reconfig(nil, "3"))
}

func TestSecondReconfigIsRefusedWhileTheFirstIsInFlight(t *testing.T) {
	t.Parallel()
	leader, _, _ := startTrio(t, reconfigurable)
	s := leader.dial()
	release := leader.tap.holdSync(s, reconfig(nil))
	s.send(reconfig(nil), create("/after", ""))
	leader.awaitGauge("outstanding_requests", 3, 3)
	release()
	s.next(proto.OK)
	s.next(proto.ReconfigInProgress)
	s.next(proto.OK)
}

func TestHeavyServerIsAQuorumAlone(t *testing.T) {
	t.Parallel()
	weights := settings{"group.1": "1:2:3", "weight.1": "10"}
	maps.Copy(weights, reconfigurable)
	all := newEnsemble(t, 3, 0, weights).start()
	want := all[1].fill("kept", 2)
	all[0].dial().expect(proto.BadArguments, reconfig(nil, "3"))
	all[1:].stop()
	all[:1].serve(want)
	all[0].stop()
	all[1:].launch().waitFor(`servers \[1\] out of reach`)

	all[:1].start()
	all.roles()
	all[0].dial().do(replaceMembers(all.lines()...))
	all.awaitMembers(all.lines()...)
	all[0].stop()
	all[1:].serve(want)
}

func TestGrownEnsembleComesBackFromTheLossOfEveryDisk(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	three, spares := newGrowingEnsemble(t, 3, 2)
	five := slices.Concat(three, spares).shipTo(bucket)
	leader, _ := three.start().roles()
	spares.start()
	leader.dial().do(reconfig(spares.lines()))
	want := leader.fill("kept", 3)
	five.awaitShipper(leader)
	append(five.without(leader), leader).stop()

	five.wipe()
	three.launch().waitFor(`servers \[4 5\] out of reach`)
	spares.start()
	five.serve(want)
	five.awaitMembers(five.lines()...)
}

func TestSecondOfTwoReconfigsInOneBurstIsRefused(t *testing.T) {
	t.Parallel()
	three, spares := newGrowingEnsemble(t, 3, 2)
	leader, _ := three.start().roles()
	spares.start()
	leader.awaitGauge("synced_non_voting_followers", 2, 2)
	s := leader.dial()
	s.send(reconfig(spares[:1].lines()), reconfig(spares[1:].lines()))
	s.next(proto.OK)
	s.next(proto.ReconfigInProgress)
}
