package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/objectstore"
)

// RetiredKey is the object that [Archive.Retire] writes.
const RetiredKey = "retired.json"

const (
	initKey         = "init.json"
	timelinesFolder = "timelines/"
	objectSuffix    = ".zst"
)

func folder(n int) string         { return strconv.Itoa(n) + "/" }
func snapshotFolder(n int) string { return folder(n) + "snapshots/" }
func logFolder(n int) string      { return folder(n) + "logs/" }
func heartbeatKey(n int) string   { return folder(n) + "heartbeat.json" }
func timelineKey(n int) string    { return timelinesFolder + strconv.Itoa(n) + ".json" }

// Zxids are padded, so that keys sort in the order of history.

func snapshotKey(id Identity, zxid int64) string {
	return fmt.Sprintf("%s%016x-%s%s", snapshotFolder(id.Timeline), zxid, id.ID, objectSuffix)
}

// segmentKey names the transaction before the segment's first, because zxids
// jump between epochs and a gap could not be seen otherwise.
func segmentKey(n int, after, last int64) string {
	return fmt.Sprintf("%s%016x-%016x%s", logFolder(n), after, last, objectSuffix)
}

// splitKey reads a key of the form "<folder><zxid>-<rest>.zst".
func splitKey(folder, key string) (zxid int64, rest string, ok bool) {
	name, inFolder := strings.CutPrefix(key, folder)
	name, isObject := strings.CutSuffix(name, objectSuffix)
	first, rest, _ := strings.Cut(name, "-")
	zxid, err := strconv.ParseInt(first, 16, 64)
	return zxid, rest, inFolder && isObject && err == nil
}

func parseSnapshotKey(n int, key string) (zxid int64, id string, ok bool) {
	return splitKey(snapshotFolder(n), key)
}

func (a *Archive) latestNumber(ctx context.Context) (latest int, err error) {
	objects, err := a.store.List(ctx, timelinesFolder)
	for _, object := range objects {
		number := strings.TrimSuffix(strings.TrimPrefix(object.Key, timelinesFolder), ".json")
		if n, err := strconv.Atoi(number); err == nil && object.Key == timelineKey(n) {
			latest = max(latest, n)
		}
	}
	return latest, err
}

// piece is a segment that holds (after, last], or a snapshot at last.
type piece struct {
	key         string
	after, last int64
	size        int64
}

// listing is a timeline's objects, each kind in the order of history.
type listing struct{ snapshots, segments []piece }

func (a *Archive) list(ctx context.Context, id Identity) (listing, error) {
	objects, err := a.store.List(ctx, folder(id.Timeline))
	return newListing(id, objects), err
}

func newListing(id Identity, objects []objectstore.Object) (l listing) {
	for _, object := range objects {
		if zxid, owner, ok := parseSnapshotKey(id.Timeline, object.Key); ok && owner == id.ID {
			l.snapshots = append(l.snapshots, piece{object.Key, zxid, zxid, object.Size})
		} else if after, rest, ok := splitKey(logFolder(id.Timeline), object.Key); ok {
			if last, err := strconv.ParseInt(rest, 16, 64); err == nil && last > after {
				l.segments = append(l.segments, piece{object.Key, after, last, object.Size})
			}
		}
	}
	return l
}

// withPiece puts p in its place among pieces, once.
func withPiece(pieces []piece, p piece) []piece {
	i, found := slices.BinarySearchFunc(pieces, p, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(a.last, b.last))
	})
	if found {
		return pieces
	}
	return slices.Insert(pieces, i, p)
}

// sinceNewestSnapshot returns that snapshot and the segments that go past it.
func (l listing) sinceNewestSnapshot() listing {
	if len(l.snapshots) == 0 {
		return l
	}
	newest := l.snapshots[len(l.snapshots)-1]
	return l.without(func(p piece) bool { return p.last <= newest.last && p != newest })
}

// tip returns the piece that goes furthest; a segment, if there is a tie.
func (l listing) tip() (tip piece) {
	for _, p := range slices.Concat(l.snapshots, l.segments) {
		if p.last >= tip.last {
			tip = p
		}
	}
	return tip
}

// without returns l less the pieces that reject picks.
func (l listing) without(reject func(piece) bool) listing {
	return listing{slices.DeleteFunc(slices.Clone(l.snapshots), reject), slices.DeleteFunc(slices.Clone(l.segments), reject)}
}

// route returns the fewest pieces that lead as far as any can from snapshot.
func (l listing) route(snapshot piece) []piece {
	route, ahead := []piece{snapshot}, l.segments
	for {
		reached := route[len(route)-1].last
		usable, _ := slices.BinarySearchFunc(ahead, reached+1, func(p piece, after int64) int { return cmp.Compare(p.after, after) })
		if usable == 0 {
			return route
		}
		best := slices.MaxFunc(ahead[:usable], func(a, b piece) int { return cmp.Compare(a.last, b.last) })
		if best.last <= reached {
			return route
		}
		route, ahead = append(route, best), ahead[usable:]
	}
}

// newestRoute goes furthest of all routes. It is empty if there is no snapshot.
func (l listing) newestRoute() []piece {
	if len(l.snapshots) == 0 {
		return nil
	}
	return l.route(l.snapshots[len(l.snapshots)-1])
}
