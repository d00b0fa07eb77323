package main

import (
	"slices"
	"strings"
	"time"

	zkshell "github.com/paddock-zk/paddock/internal/cli/shell"
)

// defaultSessionTimeout is zkCli.sh's.
const defaultSessionTimeout = 30 * time.Second

// respellZkCliFlags gives the shell's names to zkCli.sh's flags, which have one
// dash, and so would be read as runs of letters.
func respellZkCliFlags(args []string) []string {
	if len(args) == 0 || args[0] != "shell" {
		return args
	}
	args = slices.Clone(args)
	timeout, waitAt := defaultSessionTimeout.String(), 0
	for i := 1; i < len(args) && !isShellCommand(args[i]); i++ {
		switch args[i] {
		case "-server", "-client-configuration": // The second is then refused by its name.
			args[i] = "-" + args[i]
		case "-waitforconnection":
			waitAt = i
		case "-timeout":
			if args[i] = "--session-timeout"; i+1 < len(args) {
				if strings.Trim(args[i+1], "0123456789") == "" {
					args[i+1] += "ms"
				}
				timeout = args[i+1]
			}
		}
	}
	if waitAt > 0 {
		args[waitAt] = "--wait=" + timeout
	}
	return args
}

func isShellCommand(arg string) bool {
	return slices.ContainsFunc(zkshell.Names(), func(name string) bool { return strings.EqualFold(name, arg) })
}
