package rig

import (
	"log"
	"os"
	"testing"
)

// RunWithLightJVMs is a TestMain that spares the JVMs their optimising compiler, which
// costs a test of a few seconds more than it gains. The benchmarks keep it.
func RunWithLightJVMs(m *testing.M) {
	if err := os.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
