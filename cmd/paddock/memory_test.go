package main

import "testing"

func TestGivenMemoryLimitOutranksTheContainers(t *testing.T) {
	s := newShell(t)
	s.env = []string{"GOMEMLIMIT=300MiB"}
	server := s.serve("-D4lw.commands.whitelist=envi")
	wantText(t, server.word("envi"), "os.memory.max=300MB")
	wantText(t, server.stderr(), `msg="keeping memory within a limit" limit="300 MiB"`)
}
