package main

import (
	"os"
	"runtime"
)

// fewCores is the most on which one waiting thread shows in the figures.
const fewCores = 4

// addSpareThread makes up for the thread that waits in the log's sync, whose place
// the runtime is slow to give to another. Where a container's CPU limit has
// lowered the count, that stands.
func addSpareThread() {
	if cores := runtime.NumCPU(); cores <= fewCores && runtime.GOMAXPROCS(0) == cores && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(cores + 1)
	}
}
