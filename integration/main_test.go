//go:build interop

package integration

import (
	"log"
	"os"
	"testing"
)

// TestMain spares the JVMs their optimising compiler, which costs a test of a few
// seconds more than it gains. The benchmarks are a package apart, and keep it.
func TestMain(m *testing.M) {
	if err := os.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
