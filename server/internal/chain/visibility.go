package chain

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// maxVerdicts bounds a request's memory in a tree whose every znode has an ACL of its own.
const maxVerdicts = 4096

// Visibility decides what the console, the admin commands and the four-letter words show
// to one viewer. A million znodes can share an ACL of thousands of entries, so it
// remembers its verdicts. It judges outside the tree's lock, so that no write waits for that.
type Visibility struct {
	chain   *Chain
	seesAll bool
	judge   func(acl.List) bool

	verdicts map[acl.List]bool
	lists    []acl.List
}

// VisibleTo returns what who may be shown. It is for one request.
func (c *Chain) VisibleTo(who *auth.Principal) *Visibility {
	return &Visibility{
		chain: c, seesAll: who.BypassesACLs(),
		judge: func(list acl.List) bool { return who.May(list, acl.Read) },
	}
}

// Hides reports whether the viewer may not read a znode with this ACL.
func (s *Visibility) Hides(list acl.List) bool {
	mayRead, isKnown := s.verdicts[list]
	if !isKnown {
		if s.verdicts == nil || len(s.verdicts) == maxVerdicts {
			s.verdicts = map[acl.List]bool{}
		}
		mayRead = s.judge(list)
		s.verdicts[list] = mayRead
	}
	return !mayRead
}

// HidesPath is false only if the viewer could learn of path by listing from the root, and read it.
func (s *Visibility) HidesPath(path string) bool {
	hides, _ := s.judgePath(path)
	return hides
}

func (s *Visibility) judgePath(path string) (hides, isAbsent bool) {
	if s.seesAll {
		return false, false
	}
	s.chain.state.RLock()
	s.lists = s.chain.tree.AppendACLsUpFrom(s.lists[:0], path)
	s.chain.state.RUnlock()
	isAbsent = len(s.lists) == 0
	return isAbsent || slices.ContainsFunc(s.lists, s.Hides), isAbsent
}

// HidesWatch is [Visibility.HidesPath], but judges a znode that is yet to be made by its parent.
func (s *Visibility) HidesWatch(path string) bool {
	hides, isAbsent := s.judgePath(path)
	if slash := strings.LastIndexByte(path, '/'); isAbsent && slash >= 0 {
		return s.HidesPath(path[:max(slash, 1)])
	}
	return hides
}

// Filter deletes the paths that [Visibility.HidesWatch] hides, and the sessions that are left with none, and counts those paths.
func (s *Visibility) Filter(bySession map[int64][]string) (hidden int) {
	for id, paths := range bySession {
		bySession[id] = slices.DeleteFunc(paths, s.HidesWatch)
		if hidden += len(paths) - len(bySession[id]); len(bySession[id]) == 0 {
			delete(bySession, id)
		}
	}
	return hidden
}

// anyoneMayList reports whether a metric's label, which anyone can read, may name a child of path. It needs the read lock.
func (c *Chain) anyoneMayList(path string) bool {
	anyone := auth.NewPrincipal(&c.cfg.Auth, netip.Addr{})
	n := c.tree.Get(path)
	return n != nil && anyone.MayBeServed() && !c.cfg.Network.NoPort && anyone.May(n.ACL, acl.Read)
}
