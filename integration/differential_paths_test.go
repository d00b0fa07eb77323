//go:build interop

package integration

import "strings"

// The tree has three areas.
const (
	openArea    = "/open"
	guardedArea = "/guarded" // Only here may an ACL keep anyone from reading.
	quotaArea   = "/limited" // Only here are there quotas.
)

const quotaRoot = "/zookeeper/quota"

var (
	builtInPaths = []string{"/", "/zookeeper", quotaRoot, "/zookeeper/config"}
	znodeNames   = []string{"a", "a", "b", "c", "é.."}
)

// until draws paths until one is good.
func (g *generator) until(draw func() string, good func(string) bool) string {
	for {
		if path := draw(); good(path) {
			return path
		}
	}
}

// path returns one that may exist, be missing or be malformed.
func (g *generator) path() string {
	return g.until(g.anyPath, func(path string) bool {
		// Apache checks a quota against the tree without the writes in flight.
		return !g.pipelining || !strings.HasPrefix(path, quotaArea)
	})
}

func (g *generator) anyPath() string {
	switch n := g.IntN(100); {
	case n < 3:
		return pick(g, builtInPaths...)
	case n < 4:
		return pick(g, "", "a", "open/a", "//", "/zookeeper/a")
	case n < 7:
		return g.shallowPath() + pick(g, "/", "//a", "/.", "/..", "/./a", "\x00", "\x01", "\u0085", "\ue000", "\ufff0")
	case n < 55 && len(g.known) > 0:
		return pick(g, g.known...)
	case n < 75 && len(g.known) > 0: // What was just written to is the most likely to be in flight.
		return pick(g, g.known[max(0, len(g.known)-3):]...)
	}
	return g.shallowPath()
}

func (g *generator) shallowPath() string {
	parts := []string{pick(g, openArea, guardedArea, quotaArea), pick(g, znodeNames...), pick(g, znodeNames...)}
	return strings.Join(parts[:pick(g, 1, 2, 2, 2, 3, 3)], "/")
}

// writePath adds text that Apache could not send back unchanged.
func (g *generator) writePath() string {
	if g.chance(1) {
		return g.path() + pick(g, "\xff", "🐎")
	}
	return g.path()
}

// newPath returns one that is often free. None is below the quotas.
func (g *generator) newPath() string {
	parent := g.writePath()
	if parent == quotaRoot || g.chance(30) {
		return parent
	}
	return parent + "/" + pick(g, znodeNames...)
}
