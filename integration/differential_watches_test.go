//go:build interop

package integration

import (
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type watchMode int

const (
	oneShot watchMode = iota
	persistent
	recursive
)

// mayWatch reports whether v may watch path in this mode, and if so takes the watch to be set.
func (g *generator) mayWatch(v *connModel, path string, mode watchMode) bool {
	if earlier, ok := v.modes[path]; ok {
		return !g.is38 || earlier == mode // 3.8: watch modes coexist.
	}
	v.modes[path], v.watched = mode, append(v.watched, path)
	return true
}

func (g *generator) addWatch(v *connModel) proto.Request {
	req := proto.Request{Op: proto.OpAddWatch, Path: g.path()}
	switch {
	case g.chance(50) && g.mayWatch(v, req.Path, persistent):
		req.WatchKind = proto.AddPersistent
	case g.chance(95) && g.mayWatch(v, req.Path, recursive):
		req.WatchKind = proto.AddRecursive
	default:
		req.WatchKind = pick[int32](g, -1, 2)
	}
	return req
}

func (g *generator) removeWatches(v *connModel) proto.Request {
	req := proto.Request{Op: proto.OpRemoveWatches, Path: g.path(), WatchKind: proto.WatchAny}
	if len(v.watched) > 0 && g.chance(80) {
		req.Path = pick(g, v.watched...)
	}
	switch {
	case g.chance(5):
		req.WatchKind = pick[int32](g, 0, 6)
	case !g.is38:
		req.WatchKind = pick(g, proto.WatchChildren, proto.WatchData, proto.WatchAny, proto.WatchPersistent, proto.WatchRecursive)
	case v.modes[req.Path] == oneShot: // 3.8: watch types 1 and 2, watch types 4 and 5.
		req.WatchKind = pick(g, proto.WatchChildren, proto.WatchData, proto.WatchAny)
	}
	return req
}

func (g *generator) checkAndRemoveWatches(v *connModel) []fuzzedRequest {
	g.count += 2
	remove := g.removeWatches(v)
	for g.is38 && !strings.HasPrefix(remove.Path, "/") { // 3.8: checkWatches of a relative path.
		remove = g.removeWatches(v)
	}
	check := remove
	check.Op = proto.OpCheckWatches
	return []fuzzedRequest{wholeRequest(check), wholeRequest(remove)}
}

func (g *generator) setWatches(v *connModel) fuzzedRequest {
	paths := func(mode watchMode) (list []string) {
		for range g.IntN(5) {
			if path := g.path(); g.mayWatch(v, path, mode) {
				list = append(list, path)
			}
		}
		return list
	}
	watches := &proto.Watches{
		SinceZxid: g.lastZxid - pick(g, 0, 1, g.Int64N(300)),
		Data:      paths(oneShot), Exist: paths(oneShot), Children: paths(oneShot),
	}
	if g.chance(50) {
		return wholeRequest(proto.Request{Op: proto.OpSetWatches, Watches: watches})
	}
	watches.Persistent, watches.Recursive = paths(persistent), paths(recursive)
	return wholeRequest(proto.Request{Op: proto.OpSetWatches2, Watches: watches})
}
