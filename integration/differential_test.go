//go:build interop

package integration

import (
	"flag"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

var differentialSeed = flag.Uint64("differential.seed", 1, "seed of the requests in the TestSameAnswers tests")

func TestSameAnswersAsApache(t *testing.T) {
	t.Parallel()
	apache := rig.NewApache(t, differentialSettings()).Start()
	paddock := rig.NewPaddock(t, differentialSettings()).Start()
	r := runDifferential(t, apache, paddock, *differentialSeed, 50_000)
	if missing := r.seen.missing(r.gen.is38); len(missing) > 0 {
		t.Errorf("seed %d never brought about: %v", r.seed, missing)
	}

	// Each replays all that the other has logged.
	apache.Kill()
	paddock.Kill()
	apache.Settings["dataDir"], paddock.Settings["dataDir"] = paddock.DataDir(), apache.DataDir()
	r.sides[0].ordinal, r.sides[1].ordinal = r.sides[1].ordinal, r.sides[0].ordinal
	r.sessions[0].conns = [2]*client.Conn{apache.Start().Dial(), paddock.Start().Dial()}
	r.greet(r.sessions[0])
	r.compareTrees()
	wantNoComplaints(t, apache)
	if mismatches := paddock.Metric("zk_digest_mismatches_count"); mismatches != "0" {
		t.Errorf("Paddock found %s wrong digests", mismatches)
	}
}

// Each request then crosses the peers' protocol, in one direction or the other.
func TestSameAnswersFromFollowersOfTheOtherKind(t *testing.T) {
	t.Parallel()
	_, apache := startPair(t, differentialSettings(), rig.Paddock, rig.Apache)
	_, paddock := startPair(t, differentialSettings(), rig.Apache, rig.Paddock)
	runDifferential(t, apache.Server, paddock.Server, *differentialSeed, 10_000)
}
