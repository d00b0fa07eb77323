package main

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	wantText(t, sh.succeeds("version"), "paddock ", "ZooKeeper 3.9.5")
	wantText(t, sh.succeeds("version", "--json"), `"zookeeper":"3.9.5"`)
	wantText(t, sh.succeeds("__complete", "hea"), "health")
	wantText(t, sh.succeeds("__complete", "shell", "del"), "deleteall")
	wantText(t, sh.succeeds("__complete", "log", "--type", ""), "setACL")
}

func TestInspectSaysWhatToName(t *testing.T) {
	t.Parallel()
	wantText(t, newShell(t).fails("inspect"), "name a snapshot or a log")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Example == "" && !cmd.HasSubCommands() {
			t.Errorf("%s has none", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
}
