package rig

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/client"
)

// Digests returns the digests of the tree that the member noted at recent zxids.
func (m *Member) Digests() map[int64]string {
	m.t.Helper()
	answer, err := client.FourLetterWord(m.Addr, "hash")
	if err != nil {
		m.t.Fatalf("%s: %v", m, err)
	}
	digests := map[int64]string{}
	for line := range strings.Lines(answer) {
		var zxid int64
		var digest string
		if _, err := fmt.Sscanf(line, "%x: %s", &zxid, &digest); err != nil {
			m.t.Fatalf("%s answers hash with %q: %v", m, line, err)
		}
		digests[zxid] = digest
	}
	return digests
}

// WrongDigest returns the member's own word for it if, since its latest start, it
// has applied a transaction and not come to its digest.
func (m *Member) WrongDigest() string {
	m.t.Helper()
	if m.Kind == Apache { // Its own fuzzy snapshots raise its metric.
		return apachesWrongDigest(m.Output())
	}
	if count := m.Metric("zk_digest_mismatches_count"); count != "0" {
		return "zk_digest_mismatches_count is " + count
	}
	return ""
}

var (
	snapshotReplay = regexp.MustCompile(`(?s)Getting a snapshot.*?received NEWLEADER`)
	apacheMismatch = regexp.MustCompile(`.*First digest mismatch on txn(?:: -?\d+,-?\d+,(\d+),)?.*`)
)

// apachesWrongDigest leaves out the false alarms of fuzzy snapshots: those of 3.9 during
// a SNAP, and one at the zxid of a snapshot's digest, which the snapshot may have passed.
// Paddock's snapshots are exact, so Apache never replays that zxid over one of them.
func apachesWrongDigest(log string) string {
	found := apacheMismatch.FindStringSubmatch(snapshotReplay.ReplaceAllString(log, ""))
	if found == nil {
		return ""
	}
	zxid, err := strconv.ParseInt(found[1], 10, 64)
	if err == nil && strings.Contains(log, fmt.Sprintf("with zxid as %#x,", zxid)) {
		return ""
	}
	return found[0]
}
