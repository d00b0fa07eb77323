//go:build interop

package integration

import (
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.RunWithLightJVMs(m) }
