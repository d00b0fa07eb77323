package console

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/acl"
)

// maxVerdicts bounds a request's memory in a tree whose every znode has an ACL of its own.
const maxVerdicts = 4096

// sight decides what a list shows to one viewer. A million znodes can share an ACL of
// thousands of entries, so it remembers its verdicts.
type sight struct {
	judge      func(acl.List) bool
	appendACLs func(lists []acl.List, path string) []acl.List

	verdicts map[acl.List]bool
	lists    []acl.List
}

func (r *request) sight() *sight {
	return &sight{
		judge:      func(list acl.List) bool { return r.who.May(list, acl.Read) },
		appendACLs: r.serving.AppendACLsUpFrom,
	}
}

func (s *sight) hides(list acl.List) bool {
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

// hidesPath is false only if a client could learn of path by listing from the root, and read it.
func (s *sight) hidesPath(path string) bool {
	s.lists = s.appendACLs(s.lists[:0], path)
	return len(s.lists) == 0 || slices.ContainsFunc(s.lists, s.hides)
}
