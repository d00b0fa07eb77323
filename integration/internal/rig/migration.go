package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// LeaderLast returns the members in the order of a rolling restart.
func (e *Ensemble) LeaderLast() []*Member {
	e.t.Helper()
	leader := e.AwaitLeader()
	return append(e.Except(leader), leader)
}

// Migrate moves a serving ensemble to kind, member by member, as docs/migrating.md says.
// With the leader last, the kind that is leaving leads the one that arrives. Each restart
// is a call of swap, which adds the caller's checks to [Ensemble.Swap].
func (e *Ensemble) Migrate(kind Kind, swap func(*Member, Kind)) {
	e.t.Helper()
	if kind != Paddock {
		for _, m := range e.LeaderLast() {
			m.Settings["sessionPasswords"] = "apache" // Each client reconnects, and gets the password that Apache expects.
			delete(m.Settings, "bucket.durability")
			swap(m, m.Kind)
		}
	}
	for _, m := range e.LeaderLast() {
		swap(m, kind)
	}
}

// Servers returns the members as an application sees them.
func (e *Ensemble) Servers() (servers []*Server) {
	for _, m := range e.Members {
		servers = append(servers, m.Server)
	}
	return servers
}

// Wipe kills all members at once, and leaves each nothing but its myid file, which Apache needs.
func (e *Ensemble) Wipe() {
	e.t.Helper()
	Disposable(e.Servers()).Wipe()
	for _, m := range e.Members {
		if err := errors.Join(os.Mkdir(m.DataDir(), 0o750), os.WriteFile(filepath.Join(m.DataDir(), "myid"), fmt.Appendln(nil, m.ID), 0o600)); err != nil {
			e.t.Fatal(err)
		}
	}
}
