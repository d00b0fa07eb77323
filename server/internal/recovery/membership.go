package recovery

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// This file keeps the membership that reconfigs have made. The data directory
// holds it, as a container's zoo.cfg is often read-only or made afresh at each
// start. Apache's dynamic files are kept too, for its tools and for a swap back.

// Ensemble returns the settings, with the latest memberships that the disk or the files hold.
func (r *Recovery) Ensemble() (e ensemble.Config, err error) {
	e = *r.Config.Ensemble
	if !e.Reconfigurable {
		return e, nil
	}
	r.warnOfConflict(MembersConflict(&e, r.Dir.State()))
	active := r.Members()
	e.Members, e.Version = active.Members, active.Version
	if r.File != "" {
		if e.Next, err = config.ReadPending(r.Dir.Disk(), r.File); err != nil {
			return e, err
		}
	}
	if stored, err := ensemble.ParseMembership(r.Dir.State().NextMembers); err == nil && stored.Version > e.Next.Version {
		e.Next = stored
	}
	if e.Next.Version <= e.Version {
		e.Next = ensemble.Membership{}
	}
	e.Next = e.Next.Knowing(active)
	return e, nil
}

// Members returns the membership in force. A standalone server has none.
func (r *Recovery) Members() ensemble.Membership { return membersOf(r.Config.Ensemble, r.Dir.State()) }

func membersOf(e *ensemble.Config, state storage.State) ensemble.Membership {
	if e == nil {
		return ensemble.Membership{}
	}
	if stored, err := ensemble.ParseMembership(state.Members); err == nil && e.Reconfigurable && stored.Version > e.Version {
		return stored.Knowing(e.Membership())
	}
	return e.Membership()
}

// MembersConflict says which of the settings' members a data directory overrides, and what to do. It returns "" for none.
func MembersConflict(e *ensemble.Config, state storage.State) string {
	return describeConflict(e, membersOf(e, state), "paddock.json in the data directory")
}

func describeConflict(e *ensemble.Config, active ensemble.Membership, source string) string {
	ignored, instead := e.Members.LinesNotIn(active.Members), active.LinesNotIn(e.Members)
	if len(ignored)+len(instead) == 0 {
		return ""
	}
	return fmt.Sprintf("%s overrides the settings' members, since reconfigEnabled is on and its version is later: it has %q where they have %q. "+
		"If it is right, put its lines in the settings. If they are, send a reconfig; or stop every member, and on each "+
		"move the lines to a file whose name ends in .dynamic.%x, and name that in dynamicConfigFile", source, instead, ignored, active.Version)
}

func (r *Recovery) warnOfConflict(conflict string) {
	if conflict != "" {
		r.Log.Warn("check the settings", "problem", conflict)
	}
}

// SetMembers stores the membership in force, and the pending one, if any.
func (r *Recovery) SetMembers(active, next ensemble.Membership) error {
	// A reconfig that this server has seen proposed is the operator's choice too.
	isReconfig := !active.IsStatic() && active.Text() == r.Dir.State().NextMembers
	if active.Version > r.Members().Version && !isReconfig {
		r.warnOfConflict(describeConflict(r.Config.Ensemble, active, "the membership that another server or the bucket holds"))
	}
	var pending string
	if next.IsSet() {
		pending = next.Text()
	}
	if err := r.Dir.SetMembers(active.Text(), pending); err != nil || r.File == "" {
		return err
	}
	if err := config.WriteDynamic(r.Dir.Disk(), r.File, r.Config.Ensemble.ID, active, next, r.Log); err != nil {
		r.Log.Warn("cannot write the membership beside zoo.cfg; the data directory has it, but Apache would not find it there", "error", err)
	}
	return nil
}
