//go:build interop

package integration

import (
	"flag"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

var differentialSeed = flag.Uint64("differential.seed", 1, "seed of the requests in TestSameAnswersAsApache")

func TestSameAnswersAsApache(t *testing.T) {
	t.Parallel()
	apache := rig.NewApache(t, differentialSettings())
	apache.ApacheRelease = rig.Apache38
	apache.Start()
	paddock := rig.NewPaddock(t, differentialSettings()).Start()
	runDifferential(t, apache, paddock, *differentialSeed, 50_000)
}
