//go:build interop

package integration

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

func TestEnsembleUpgradesFromTheLastReleaseUnderLoad(t *testing.T) {
	t.Parallel()
	for name, hasBucket := range map[string]bool{"with a bucket": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			e := newEnsemble(t, rig.LastRelease, 3)
			var bucket *sharedBucket
			if hasBucket {
				bucket = newSharedBucket(t, e.Members...)
			}
			load := startWorkload(t, e)
			var first *rig.Member
			for range e.Members {
				// A follower and then the leader, so that each release can lead the other.
				leader := e.AwaitLeader()
				next := leader
				for _, m := range e.Except(leader) {
					if m.Kind == rig.LastRelease && (first == nil || leader.Kind == rig.Paddock) {
						next = m
					}
				}
				load.restart(next, rig.Paddock)
				if first == nil {
					first = next
					first.AwaitOutput("guessable passwords")
				}
				load.addEphemeralOwners()
				writeVariety(t, load.owners[0].conn, fmt.Sprint("/upgraded-", next.ID))
				wantSameDigests(t, e)
			}
			first.AwaitOutput("new sessions get random passwords")
			for _, m := range e.Members { // Sessions from before, during and after the upgrade all move.
				load.restart(m, rig.Paddock)
			}
			load.finish()
			if hasBucket {
				bucket.awaitCommitted(e)
				mustRun(t, e.Members[0].Server, "bucket", "verify")
			}
		})
	}
}
