package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/cli/fromkeeper"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/vfs"
)

type importCommand struct {
	from sources
	job  restore.Import
	copyFlags
}

func newImportCommand() *cobra.Command {
	var c importCommand
	cmd := &cobra.Command{
		Use:   "import snapshot {--into dir | --clone zoo.cfg}",
		Short: "Begin a cluster from a snapshot of ClickHouse Keeper",
		Long: `Turn a snapshot of ClickHouse Keeper into a dataDir, or into a new cluster in a
bucket. Name the snapshot, or Keeper's folder to take its newest. The command
reports what it cannot carry over, and asks before it writes anything.

It refuses each of these risks, unless --accept names it:

  later-writes  Keeper took writes after the snapshot, or may have. They are lost
  no-changelog  No changelog was found, so later writes cannot be ruled out
  names         ZooKeeper refuses some paths. Those znodes are left out
  counters      A sequence counter is past 2147483647. It is set to that
  acls          An ACL has an ip, sasl or x509 entry. It takes effect

To put a JSON export into a running server, use 'paddock shell import'.`,
		Example: `  paddock import /var/lib/clickhouse/coordination --into /var/lib/zookeeper
  paddock import /var/lib/clickhouse/coordination --clone zoo.cfg
  paddock import snapshot_100000.bin.zstd --changelog-dir /mnt/keeper/log --into data --dry-run`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	c.from.addFlags(flags)
	c.addCopyFlags(flags)
	parsedFlag(flags, &c.job.Options.ChangelogDir, "changelog-dir", parseName, "look for later writes in this `dir`, which is Keeper's log_storage_path")
	flags.Func("accept", "import in spite of these `risks`, separated by commas", func(words string) error {
		for word := range strings.SplitSeq(words, ",") {
			risk, err := fromkeeper.ParseRisk(strings.TrimSpace(word))
			if err != nil {
				return err
			}
			c.job.Accepted = append(c.job.Accepted, risk)
		}
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("into", "clone")
	cmd.MarkFlagsMutuallyExclusive("config", "clone")
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, args []string) (err error) {
	if len(args) == 0 || args[0] == "" {
		return errors.New("name a snapshot of ClickHouse Keeper, or its folder; see 'paddock import --help'")
	}
	job := c.job
	// The file comes first, so that one meant for the shell's import is sent there.
	if job.From, err = fromkeeper.Open(args[0]); err != nil {
		return err
	}
	defer job.From.Close()
	if len(args) > 1 || c.into == "" && c.clone == "" {
		return fmt.Errorf("name one snapshot, and say where all of it goes: --into DIR for a dataDir, or --clone zoo.cfg for a bucket; got %q", args)
	}
	job.Dialogue = c.dialogue(cmd)
	if err := c.setDestination(cmd, &job); err != nil {
		return err
	}
	tuneShellGC(cmd.Context())
	return job.Run(cmd.Context())
}

func (c *importCommand) setDestination(cmd *cobra.Command, job *restore.Import) error {
	if c.into != "" {
		if err := c.from.takeFile(cmd, nil); err != nil {
			return err
		}
		cfg, err := c.from.load(job.Log)
		job.To, job.Options.MaxFrame = restore.Directory{Path: c.into, WithDigest: cfg.Tree.Digest, Disk: vfs.OS}, cfg.Network.MaxFrame
		return err
	}
	cfg, err := c.loadClone(cmd, c.from)
	if err != nil {
		return err
	}
	b, err := cfg.openBucket(cmd.Context())
	job.To, job.Options.MaxFrame = restore.Clone{Bucket: b, Config: &cfg.Config}, cfg.Network.MaxFrame
	return err
}
