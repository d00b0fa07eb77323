package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/cli/restore"
)

// copyFlags is how restore and import name a new cluster, and whether they ask first.
type copyFlags struct {
	into, clone string
	dryRun, yes bool
}

func (c *copyFlags) addCopyFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the plan, and stop")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	parsedFlag(flags, &c.into, "into", parseName, "write a dataDir for Paddock or Apache in this `dir`")
	parsedFlag(flags, &c.clone, "clone", parseName, "begin the new cluster that this zoo.cfg `file` describes, in its bucket")
}

func (c *copyFlags) dialogue(cmd *cobra.Command) restore.Dialogue {
	return restore.Dialogue{
		DryRun: c.dryRun, Yes: c.yes,
		Out: cmd.OutOrStdout(), Prompt: cmd.ErrOrStderr(), Answers: cmd.InOrStdin(), Log: newLogger(cmd),
	}
}

// loadClone returns the new cluster's settings, which come from its file and from the rest of from.
func (c *copyFlags) loadClone(cmd *cobra.Command, from sources) (settings, error) {
	if strings.Contains(c.clone, "://") {
		return settings{}, errors.New("--clone takes the new cluster's zoo.cfg, which names its members and its bucket.url")
	}
	from.file = c.clone
	cfg, err := from.load(newLogger(cmd))
	if err == nil && cfg.Bucket.URL == "" {
		err = fmt.Errorf("%s has no bucket.url; give the new cluster an empty prefix there, or use --into", c.clone)
	}
	return cfg, err
}
