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
	ownersFolder    = "owners/"
	objectSuffix    = ".zst"
	indexSuffix     = ".idx"
)

func folder(n int) string         { return strconv.Itoa(n) + "/" }
func snapshotFolder(n int) string { return folder(n) + "snapshots/" }
func logFolder(n int) string      { return folder(n) + "logs/" }
func slotFolder(n int) string     { return folder(n) + "slots/" }
func indexFolder(n int) string    { return folder(n) + "index/" }
func heartbeatKey(n int) string   { return folder(n) + "heartbeat.json" }
func timelineKey(n int) string    { return timelinesFolder + strconv.Itoa(n) + ".json" }
func ownerKey(n int) string       { return fmt.Sprintf("%s%010d.json", ownersFolder, n) }

// named returns o with its key. Zxids are padded, so that keys sort in the order of history. A
// segment's key has the zxid before its first, because zxids jump between epochs and a gap could
// not be seen otherwise. A slot's key lacks its last zxid, so that a successor can foretell it.
func (o objectInfo) named(id Identity) objectInfo {
	switch n := id.Timeline; {
	case o.slot != 0:
		o.key = fmt.Sprintf("%s%016x-%016x", slotFolder(n), o.after, o.slot)
	case o.after == o.last:
		o.key = fmt.Sprintf("%s%016x-%s", snapshotFolder(n), o.last, id.ID)
	default:
		o.key = fmt.Sprintf("%s%016x-%016x", logFolder(n), o.after, o.last)
	}
	if o.writer != "" {
		o.key += "-" + o.writer
	}
	o.key += objectSuffix
	return o
}

// splitKey reads a key of the form "<folder><zxid>-<second>[-<writer>].zst".
func splitKey(folder, key string) (o objectInfo, second string, ok bool) {
	name, inFolder := strings.CutPrefix(key, folder)
	name, isObject := strings.CutSuffix(name, objectSuffix)
	first, rest, _ := strings.Cut(name, "-")
	second, writer, _ := strings.Cut(rest, "-")
	zxid, err := strconv.ParseInt(first, 16, 64)
	return objectInfo{key: key, after: zxid, last: zxid, writer: writer}, second, inFolder && isObject && err == nil
}

func parseSnapshotKey(n int, key string) (o objectInfo, timelineID string, ok bool) {
	return splitKey(snapshotFolder(n), key)
}

func parseSegmentKey(n int, key string) (objectInfo, bool) {
	o, second, ok := splitKey(logFolder(n), key)
	last, err := strconv.ParseInt(second, 16, 64)
	o.last = last
	return o, ok && err == nil && last > o.after
}

// parseSlotKey gives the slot the least that it can hold, which is one transaction.
func parseSlotKey(n int, key string) (objectInfo, bool) {
	o, second, ok := splitKey(slotFolder(n), key)
	slot, err := strconv.ParseInt(second, 16, 64)
	o.slot, o.last = slot, o.after+1
	return o, ok && err == nil && slot > 0 && o.last > o.after
}

// indexKey is for an index of segments that lie within o's zxids. Its id keeps it from replacing another.
func indexKey(n int, o objectInfo, id string) string {
	return fmt.Sprintf("%s%016x-%016x-%s-%s%s", indexFolder(n), o.after, o.last, o.writer, id, indexSuffix)
}

func parseIndexKey(n int, key string) (o objectInfo, ok bool) {
	fields := strings.Split(strings.TrimSuffix(strings.TrimPrefix(key, indexFolder(n)), indexSuffix), "-")
	if len(fields) != 4 {
		return o, false
	}
	o.key, o.writer = key, fields[2]
	o.after, _ = strconv.ParseInt(fields[0], 16, 64) // The key is made again to check these.
	o.last, _ = strconv.ParseInt(fields[1], 16, 64)
	return o, key == indexKey(n, o, fields[3])
}

// writerOf returns "" for a key that names none, or is no object's.
func writerOf(n int, key string) string {
	if o, ok := parseIndexKey(n, key); ok {
		return o.writer
	}
	for _, folder := range []string{snapshotFolder(n), logFolder(n), slotFolder(n)} {
		if o, _, ok := splitKey(folder, key); ok {
			return o.writer
		}
	}
	return ""
}

// parseRecordKey returns the number from which keyOf makes key.
func parseRecordKey(key string, keyOf func(int) string) (n int, ok bool) {
	_, name, _ := strings.Cut(key, "/")
	n, err := strconv.Atoi(strings.TrimSuffix(name, ".json"))
	return n, err == nil && n > 0 && key == keyOf(n)
}
