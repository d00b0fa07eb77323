package ensemble

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Membership is a set of members that an ensemble has agreed on. The zero value is none.
type Membership struct {
	Members
	// Version is the zxid of the reconfig that made it, or 0 for a static list.
	Version int64
}

// IsSet reports whether m is not the zero value.
func (m Membership) IsSet() bool { return len(m.Members) > 0 }

// Lines returns the lines of a dynamic configuration file.
func (ms Members) Lines() (lines []string) {
	ordered := inJavaOrder(ms, func(m Member) int64 { return m.ID })
	groups := map[int64][]string{}
	var groupIDs []int64
	var weights []string
	for _, m := range ordered {
		var addresses []string
		for _, a := range m.Addresses() {
			addresses = append(addresses, fmt.Sprintf("%s:%d:%d", javaHost(a.Host), a.QuorumPort, a.ElectionPort))
		}
		line := fmt.Sprintf("server.%d=%s:%s", m.ID, strings.Join(addresses, "|"), m.PeerType())
		if m.ClientPort != 0 {
			line += fmt.Sprintf(";%s:%d", javaHost(m.ClientHost), m.ClientPort)
		}
		if lines = append(lines, line); m.Grouped {
			groups[m.Group] = append(groups[m.Group], fmt.Sprint(m.ID))
			if len(groups[m.Group]) == 1 {
				groupIDs = append(groupIDs, m.Group)
			}
			weights = append(weights, fmt.Sprintf("weight.%d=%d", m.ID, m.Weight))
		}
	}
	slices.Sort(groupIDs)
	for _, id := range inJavaOrder(groupIDs, func(id int64) int64 { return id }) {
		lines = append(lines, fmt.Sprintf("group.%d=%s", id, strings.Join(groups[id], ":")))
	}
	return append(lines, weights...)
}

// Text returns the membership as peers exchange it, and as /zookeeper/config holds it.
func (m Membership) Text() string {
	return fmt.Sprintf("%s\nversion=%x", strings.Join(m.Lines(), "\n"), m.Version)
}

// IsStatic reports whether m came from a server's settings, and not from a reconfig.
// A leader gives such a list the first zxid of an epoch, which no transaction has.
func (m Membership) IsStatic() bool { return uint32(m.Version) == 0 }

// Knowing returns m as a server must use it that has known another membership so far.
//
// Until a reconfig, the members agree only on who they are and how they vote, and each
// server keeps the addresses that its operator gave it. A member may name itself by the
// wildcard, which nobody can dial, so that gives way to a host from the other list.
func (m Membership) Knowing(known Membership) Membership {
	// Once hosts have changed, the name that m has for this server may be out of date too.
	hostsChanged := slices.ContainsFunc(m.Members, func(member Member) bool {
		before, _ := known.Find(member.ID)
		return !IsWildcard(member.Host) && !IsWildcard(before.Host) && member.Host != before.Host
	})
	m.Members = slices.Clone(m.Members)
	for i, member := range m.Members {
		before, isKnown := known.Find(member.ID)
		switch line := &m.Members[i]; {
		case isKnown && m.IsStatic() && known.IsStatic():
			*line = before
			line.Observer, line.Grouped, line.Group, line.Weight = member.Observer, member.Grouped, member.Group, member.Weight
			if IsWildcard(before.Host) && !hostsChanged {
				line.Host = member.Host
			}
		case isKnown && IsWildcard(member.Host):
			line.Host = before.Host
		}
	}
	return m
}

// LinesNotIn returns those of ms's lines that others lacks. The wildcard matches any host.
func (ms Members) LinesNotIn(others Members) []string {
	ms = slices.Clone(ms)
	for i, m := range ms {
		if other, ok := others.Find(m.ID); ok && (IsWildcard(m.Host) || IsWildcard(other.Host)) &&
			m.QuorumPort == other.QuorumPort && m.ElectionPort == other.ElectionPort {
			ms[i].Host = other.Host
		}
	}
	theirs := others.Lines()
	return slices.DeleteFunc(ms.Lines(), func(line string) bool { return slices.Contains(theirs, line) })
}

// inJavaOrder lists items by their slots in a java.util.HashMap, so that a
// client reads the same text from either kind of server. Within a slot Apache's
// order depends on the JVM; ours is by id.
func inJavaOrder[T any](items []T, id func(T) int64) []T {
	slots := int64(16)
	for 4*int64(len(items)) > 3*slots {
		slots *= 2
	}
	slot := func(id int64) int64 {
		hash := (id ^ id>>32) & math.MaxUint32
		return (hash ^ hash>>16) % slots
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(slot(id(a)), slot(id(b))) })
}
