package bucket

import (
	"fmt"
	"strconv"
	"strings"
)

// RetiredKey is the object that [Bucket.Retire] writes.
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

// objectKey names the segment (after, last], or a snapshot if the two are equal. Zxids are
// padded, so that keys sort in the order of history. A segment's key has the zxid before
// its first, because zxids jump between epochs and a gap could not be seen otherwise.
func objectKey(id Identity, after, last int64) string {
	if after == last {
		return fmt.Sprintf("%s%016x-%s%s", snapshotFolder(id.Timeline), last, id.ID, objectSuffix)
	}
	return fmt.Sprintf("%s%016x-%016x%s", logFolder(id.Timeline), after, last, objectSuffix)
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

func parseSegmentKey(n int, key string) (after, last int64, ok bool) {
	after, rest, ok := splitKey(logFolder(n), key)
	last, err := strconv.ParseInt(rest, 16, 64)
	return after, last, ok && err == nil && last > after
}

func parseTimelineKey(key string) (n int, ok bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(key, timelinesFolder), ".json"))
	return n, err == nil && key == timelineKey(n)
}
