package transport

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestEveryPairTalks(t *testing.T) {
	members := []ensemble.Member{voter(t, 0), voter(t, 2), voter(t, 7)}
	members[1].Host = "localhost"
	var nodes []*node
	for i, m := range members {
		nodes = append(nodes, start(t, m, slices.Delete(slices.Clone(members), i, i+1)...))
	}
	for _, from := range nodes {
		for _, to := range nodes {
			if from != to {
				msg := fmt.Sprint(from.cfg.ID, " to ", to.cfg.ID)
				from.Send(to.cfg.ID, []byte(msg))
				to.sees(from.cfg.ID, msg)
			}
		}
	}
}

func TestRestartedPeerGetsTheLastMessageAgain(t *testing.T) {
	for name, id := range map[string]int64{"lower": 1, "higher": 3} {
		t.Run(name, func(t *testing.T) {
			stays, restarts := voter(t, 2), voter(t, id)
			n := start(t, stays, restarts)
			n.Send(id, []byte("vote"))
			for range 3 {
				peer := start(t, restarts, stays)
				peer.sees(2, "up", "vote")
				peer.Close()
				n.sees(id, "down")
			}
		})
	}
}

func TestOnlyTheNewestMessageWaits(t *testing.T) {
	self, peer := voter(t, 2), voter(t, 1)
	n := start(t, self, peer)
	n.logs("no election connection")
	msg := []byte("newest")
	n.Send(1, []byte("old"))
	n.Send(1, msg)
	clear(msg)
	s := answerAs(t, peer)().hears(helloOf(self)).hears(wire("newest"))
	n.Send(1, []byte("next"))
	s.hears(wire("next"))
}

func TestLowerIDOnlyKnocks(t *testing.T) {
	self, peer := voter(t, 1), voter(t, 2)
	accept := answerAs(t, peer)
	n := start(t, self, peer)
	n.Send(2, []byte("vote"))
	for range 2 {
		accept().hears(helloOf(self)).isClosed()
	}
	n.logs("has not dialled back")
	if got := n.eventsOf(2); got != nil {
		t.Errorf("events %q before any connection", got)
	}
	n.dialledWith(helloOf(peer)).hears(wire("vote")).says(wire("answer"))
	n.sees(2, "up", "answer")
}

func TestKnockReplacesHalfOpenConnection(t *testing.T) {
	self, peer := voter(t, 2), voter(t, 1)
	accept := answerAs(t, peer)
	n := start(t, self, peer)
	n.Send(1, []byte("vote"))
	old := accept().hears(helloOf(self)).hears(wire("vote"))

	peer.Host = "0.0.0.0" // As a server in a container knows itself.
	n.dialledWith(helloOf(peer)).isClosed()
	old.isClosed()
	accept().hears(helloOf(self)).hears(wire("vote")).says(wire("back"))
	n.sees(1, "up", "down", "up", "back")
}

func TestNewConnectionReplacesHalfOpenOne(t *testing.T) {
	peer := voter(t, 2)
	n := start(t, voter(t, 1), peer)
	old := n.dialledWith(helloOf(peer)).says(wire("a?")).hears(wire("a!"))
	n.dialledWith(append(helloOf(peer), wire("b")...)).hears(wire("a!"))
	old.isClosed()
	n.sees(2, "up", "a?", "down", "up", "b")
}

func TestLostConnectionIsDialledAgain(t *testing.T) {
	self, peer := voter(t, 2), voter(t, 1)
	accept := answerAs(t, peer)
	start(t, self, peer).Send(1, []byte("vote"))
	for range 3 {
		accept().hears(helloOf(self)).hears(wire("vote")).Close()
	}
}

func TestOutageIsLoggedOnce(t *testing.T) {
	self, peer := voter(t, 2), voter(t, 1)
	accept := answerAs(t, peer)
	n := start(t, self, peer)
	for range 3 {
		accept().hears(helloOf(self)).says([]byte("HTTP")).isClosed()
	}
	if log := n.logText(); strings.Count(log, "not the election protocol") != 1 {
		t.Error(log)
	}
}

func TestObserverGetsAnswers(t *testing.T) {
	for _, id := range []int64{1, 9} {
		for _, listed := range []bool{true, false} {
			t.Run(fmt.Sprint("id ", id, " listed ", listed), func(t *testing.T) {
				v, o := voter(t, 5), observer(t, id)
				var known []ensemble.Member
				if listed {
					known = append(known, o)
				}
				n := start(t, v, known...)
				asker := start(t, o, v)
				asker.Send(5, []byte("leader?"))
				asker.sees(5, "leader!")

				n.Close()
				asker.sees(5, "down")
				start(t, v, known...)
				asker.sees(5, "up", "leader!")
			})
		}
	}
}

func TestUnlistedLowerIDIsDialledWhereItSays(t *testing.T) {
	self := voter(t, 5)
	n := start(t, self)
	for name, helloTo := range map[string]func(port string) []byte{
		"id -1":         func(port string) []byte { return wire(int64(-65536), int64(-1), "127.0.0.1:"+port) },
		"wildcard":      func(port string) []byte { return wire(int64(-65536), int64(1), "[0:0:0:0:0:0:0:0]:"+port) },
		"two addresses": func(port string) []byte { return wire(int64(-65535), int64(2), "localhost:"+port+"|127.0.0.1:"+port) },
	} {
		unlisted := observer(t, 0)
		accept := answerAs(t, unlisted)
		n.dialledWith(helloTo(strconv.Itoa(unlisted.ElectionPort))).isClosed()
		accept().hears(helloOf(self)).says(wire(name + "?")).hears(wire(name + "!"))
	}
}

func TestObserversWithoutAnIDAreToldApart(t *testing.T) {
	n := start(t, voter(t, 5))
	first := n.dialledWith(helloOf(observer(t, math.MaxInt64))).says(wire("a?")).hears(wire("a!"))
	n.dialledWith(wire(int64(math.MaxInt64))).says(wire("b?")).hears(wire("b!"))
	first.says(wire("c?")).hears(wire("c!"))
}

func TestUnlistedPeersAreBoundedAndForgotten(t *testing.T) {
	peer := voter(t, 2)
	n := start(t, voter(t, 1), peer)
	var last socket
	for i := range int64(maxUnlisted) {
		last = n.dialledWith(wire(100+i, "a?")).hears(wire("a!"))
	}
	n.dialledWith(wire(int64(99))).isClosed()
	n.logs("add a server.99 line")
	n.dialledWith(helloOf(peer)).says(wire("b?")).hears(wire("b!"))

	last.Close()
	testkit.Await(t, "room for another", func() error {
		_, err := n.dialledWith(wire(int64(99), "c?")).Read(make([]byte, 1))
		return err
	})
}

func TestBadHelloIsRefusedByCause(t *testing.T) {
	for want, first := range map[string][]byte{
		"version -7":                wire(int64(-7)),
		"length of 0 bytes":         wire(int64(-65536), int64(9), ""),
		"length of 2049 bytes":      wire(int64(-65536), int64(9), int32(2049)),
		"this server's id, 5":       wire(int64(5)),
		"there is no server.1 line": wire(int64(1)),
		"no address to dial back":   wire(int64(-65536), int64(1), "no port"),
	} {
		t.Run(want, func(t *testing.T) {
			n := start(t, voter(t, 5))
			n.dialledWith(first).isClosed()
			n.logs(want)
		})
	}
}

func TestHelloHasADeadline(t *testing.T) {
	cfg := configOf(voter(t, 1))
	cfg.Tick = 250 * time.Millisecond
	n := listen(t, cfg)
	greeted := n.dialledWith(wire(int64(9), "a?"))
	n.Start()
	greeted.hears(wire("a!"))
	n.dialledWith(wire(int64(-65536))).isClosed()
	n.logs("timeout")
	greeted.says(wire("b?")).hears(wire("b!")) // Its own deadline has passed too.
}

func TestSilentCallerHoldsUpNobody(t *testing.T) {
	n := start(t, voter(t, 1))
	silent := n.dialledWith(nil)
	n.dialledWith(wire(int64(9), "a?")).hears(wire("a!"))
	n.Close()
	silent.isClosed()
	if log := n.logText(); log != "" {
		t.Error(log)
	}
}

func TestMessageSizeIsBounded(t *testing.T) {
	n := start(t, voter(t, 1))
	largest := strings.Repeat("x", 524288)
	n.dialledWith(wire(int64(9), largest))
	n.sees(9, largest)
	for _, length := range []int32{-1, 0, 524289} {
		n.dialledWith(wire(int64(9), length)).isClosed()
		n.sees(9, "up", "down")
	}
}

func TestPeerThatDoesNotReadBlocksNothing(t *testing.T) {
	stuck, healthy := voter(t, 2), voter(t, 3)
	n := start(t, voter(t, 1), stuck, healthy)
	n.dialledWith(helloOf(stuck))
	n.sees(2, "up")
	s := n.dialledWith(helloOf(healthy))
	for range 100 { // Far more than the sockets hold.
		n.Send(2, make([]byte, maxMessage))
		s.says(wire("a?")).hears(wire("a!"))
	}
	n.Close()
	n.sees(2, "up", "down")
}

func TestCloseSendsTheLastMessage(t *testing.T) {
	peer := voter(t, 2)
	n := start(t, voter(t, 1), peer)
	s := n.dialledWith(helloOf(peer))
	n.sees(2, "up")
	n.Send(2, []byte("goodbye"))
	n.Close()
	s.hears(wire("goodbye")).isClosed()
}

func TestListenNamesATakenPort(t *testing.T) {
	self := voter(t, 4)
	answerAs(t, self)
	_, err := ListenMesh(configOf(self), self, nil, nil)
	if err == nil || !strings.Contains(err.Error(), "server.4") || !strings.Contains(err.Error(), self.ElectionAddrs()[0]) {
		t.Errorf("got %v", err)
	}
}

func TestListenOnAllIPsIgnoresTheHost(t *testing.T) {
	cfg := configOf(ensemble.Member{ID: 1, Host: "zk1.example", ElectionPort: 3888})
	own := bindAddrs(&cfg, cfg.Self().ElectionAddrs())[0]
	cfg.ListenOnAllIPs = true
	if all := bindAddrs(&cfg, cfg.Self().ElectionAddrs())[0]; own != "zk1.example:3888" || all != ":3888" {
		t.Errorf("got %q and %q", own, all)
	}
}

func TestSendDoesNotWaitForALookUp(t *testing.T) {
	self := voter(t, 1)
	n := start(t, self)
	self.Host = "moved.test"
	testkit.DuringLookUp(t, func() {
		if n.SetMembers(self, ensemble.Members{self}, nil) == nil {
			t.Error("it listens on a name that has no address")
		}
	}, func() { n.Send(2, []byte("vote")) })
}
