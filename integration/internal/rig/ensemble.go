package rig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// Ensemble is a set of members, each of either kind.
type Ensemble struct {
	// Members are in the order of their ids, which start at 1.
	Members []*Member

	t        testing.TB
	settings Settings // What all members share, the server lines included.
}

// NewEnsemble returns voters of one kind, not yet started.
func NewEnsemble(t testing.TB, kind Kind, voters int, settings Settings) *Ensemble {
	t.Helper()
	e := &Ensemble{t: t, settings: Settings{"tickTime": "500", "initLimit": "30", "syncLimit": "10"}}
	maps.Copy(e.settings, settings)
	for range voters {
		e.publish(e.add(kind, "participant"))
	}
	return e
}

// AddObserver returns a new observer, not yet started, that all members name from their next start.
func (e *Ensemble) AddObserver(kind Kind) *Member {
	e.t.Helper()
	m := e.AddUnlistedObserver(kind)
	e.publish(m)
	return m
}

// AddUnlistedObserver returns a new observer, not yet started, that only its own zoo.cfg names.
func (e *Ensemble) AddUnlistedObserver(kind Kind) *Member {
	e.t.Helper()
	m := e.add(kind, "observer")
	m.Settings["peerType"] = "observer"
	return m
}

func (e *Ensemble) add(kind Kind, role string) *Member {
	e.t.Helper()
	m := &Member{ID: len(e.Members) + 1, Kind: kind}
	m.Server = newServer(e.t, e.settings, m.kindsCommand)
	m.Settings[m.key()] = fmt.Sprintf("%s:%d:%s", testkit.ReserveAddress(e.t), testkit.ReservePort(e.t), role)
	err := errors.Join(
		os.MkdirAll(m.DataDir(), 0o750),
		os.WriteFile(filepath.Join(m.DataDir(), "myid"), fmt.Appendln(nil, m.ID), 0o600),
	)
	if err != nil {
		e.t.Fatal(err)
	}
	e.Members = append(e.Members, m)
	return m
}

// publish gives m's server line to all other members, present and future.
func (e *Ensemble) publish(m *Member) {
	line := m.Settings[m.key()]
	e.settings[m.key()] = line
	for _, other := range e.Members {
		other.Settings[m.key()] = line
	}
}

// Addrs returns the members' client addresses.
func (e *Ensemble) Addrs() (addrs []string) {
	for _, m := range e.Members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// Except returns all members but those given.
func (e *Ensemble) Except(members ...*Member) []*Member {
	return slices.DeleteFunc(slices.Clone(e.Members), func(m *Member) bool { return slices.Contains(members, m) })
}

// Answering returns the members that run, are not paused, and have a client port.
func (e *Ensemble) Answering() []*Member {
	return slices.DeleteFunc(slices.Clone(e.Members), func(m *Member) bool { return !m.answers() })
}

// Start starts members together, and then is [Ensemble.AwaitLeader].
func (e *Ensemble) Start(members ...*Member) *Member {
	e.t.Helper()
	for _, m := range members {
		m.Launch()
	}
	for _, m := range members {
		m.AwaitServing()
	}
	return e.AwaitLeader()
}

// Swap stops m, starts it as kind, and then is [Ensemble.AwaitLeader].
func (e *Ensemble) Swap(m *Member, kind Kind) *Member {
	e.t.Helper()
	if status := m.Stop(); m.Kind != Apache && status != 0 {
		e.t.Fatalf("%s exited with %d", m, status)
	}
	m.Kind = kind
	return e.Start(m)
}

// HandOver has a Paddock member ask for the lead until it has it.
func (e *Ensemble) HandOver(to *Member) {
	e.t.Helper()
	testkit.Await(e.t, "a hand-over", func() error {
		if e.AwaitLeader() == to {
			return nil
		}
		answer, err := client.FourLetterWord(to.Addr, "rqld")
		return cmp.Or(err, fmt.Errorf("rqld says %q", answer))
	})
}

// AwaitLeader waits until all answering members serve and one leads, and returns that one.
func (e *Ensemble) AwaitLeader() (leader *Member) {
	e.t.Helper()
	testkit.Await(e.t, "one leader", func() error {
		var leaders []*Member
		for _, m := range e.Answering() {
			status, err := m.Status()
			if err != nil {
				return err
			}
			if status.Mode == "leader" {
				leaders = append(leaders, m)
			}
		}
		if len(leaders) != 1 {
			return fmt.Errorf("the leaders are %s", leaders)
		}
		leader = leaders[0]
		return nil
	})
	return leader
}

// Epoch returns the leader's epoch, which each election raises.
func (e *Ensemble) Epoch() int64 {
	e.t.Helper()
	status, err := e.AwaitLeader().Status()
	if err != nil {
		e.t.Fatal(err)
	}
	return zxid.Epoch(status.Zxid)
}

// AddSpare returns a new participant, not yet started, that only its own zoo.cfg names.
func (e *Ensemble) AddSpare(kind Kind) *Member {
	e.t.Helper()
	return e.add(kind, "participant")
}
