package rig

import "testing"

func TestApachesMismatchCountsUnlessAFuzzySnapshotExplainsIt(t *testing.T) {
	const mismatch = "[main] ERROR DataTree - First digest mismatch on txn: 144115369502507012,2840,4294980810,1798697157219,14"
	loaded := func(zxid string) string {
		return "[main] INFO DataTree - The digest in the snapshot has digest version of 2, with zxid as " + zxid + ", and digest value as 7\n"
	}
	for name, c := range map[string]struct{ log, want string }{
		"no snapshot":           {mismatch, mismatch},
		"past the snapshot":     {loaded("0x1000034c9") + mismatch, mismatch},
		"at the snapshot's end": {loaded("0x1000034ca") + mismatch, ""},
		"during a SNAP":         {"Getting a snapshot\n" + mismatch + "\nLearner received NEWLEADER", ""},
		"no zxid":               {"First digest mismatch on txn: null", "First digest mismatch on txn: null"},
		"no mismatch":           {loaded("0x1000034ca"), ""},
	} {
		if got := apachesWrongDigest(c.log); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
