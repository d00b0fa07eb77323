package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
)

type restoreCommand struct {
	from  sources
	files dataDirs
	job   restore.Job
	copyFlags

	subtree restore.Subtree
	addrs   []string
	logins  logins
}

func newRestoreCommand() *cobra.Command {
	var c restoreCommand
	cmd := &cobra.Command{
		Use:   "restore [zoo.cfg]",
		Short: "Go back to a zxid or a time, in place, in a copy, or for one path",
		Long: `Restore from the bucket, up to its tip, a zxid or a time. It shows its plan,
and asks before it changes anything.

By itself it makes the bucket's next timeline, which replaces what the servers
hold. With --into or --clone it makes a copy elsewhere. With --path it writes one
subtree into the running ensemble. 'paddock log' finds the moment.

With --path and --data-dir, the subtree comes from a server's files instead, such
as those that it set aside after a fork. They are only read.`,
		Example: `  paddock restore --config zoo.cfg --to-zxid 0x10000002a
  paddock restore --config zoo.cfg --to-time "2026-03-14 15:09:26Z" --path /app/config
  paddock restore --config zoo.cfg --data-dir superseded-20260314T150926.535 --path /app
  paddock restore --config zoo.cfg --to-time "1h ago" --into /var/lib/zookeeper
  paddock restore --config production.cfg --clone staging.cfg`,
		Args: c.from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error { return withRemedy(c.run(cmd)) },
	}
	flags := cmd.Flags()
	c.from.addFlags(flags)
	parsedFlag(flags, (*int64)(&c.job.Target.Zxid), "to-zxid", parse.Zxid, "keep the transactions up to and including this `zxid`")
	parsedFlag(flags, &c.job.Target.Time, "to-time", parseTime, "keep the transactions made by this `time`")
	parsedFlag(flags, &c.job.Timeline, "timeline", parseTimeline, "read the timeline with this `number`, not the one then in service")
	c.addCopyFlags(flags)
	parsedFlag(flags, &c.subtree.Path, "path", cli.ParsePath, "put this `path` and all below it back into the running ensemble")
	flags.BoolVar(&c.subtree.Overwrite, "overwrite", false, "with --path, also reset the data and ACLs of znodes that exist")
	parsedFlag(flags, &c.addrs, "server", cli.ParseAddrs, "with --path, connect to `host:port,...`, not to the servers of the settings")
	c.logins.addFlags(flags, "with --path, ")
	c.files.addFlags(flags, "with --path, ")
	cmd.MarkFlagsMutuallyExclusive("data-dir", "timeline")
	cmd.MarkFlagsMutuallyExclusive("to-zxid", "to-time")
	cmd.MarkFlagsMutuallyExclusive("into", "clone", "path")
	return cmd
}

func (c *restoreCommand) run(cmd *cobra.Command) error {
	for _, name := range []string{"overwrite", "server", "auth", "auth-file", "data-dir"} {
		if cmd.Flags().Changed(name) && c.subtree.Path == "" {
			return fmt.Errorf("--%s needs --path; without one, a restore replaces the whole tree", name)
		}
	}
	if err := c.files.check(); err != nil {
		return err
	}
	job := c.job
	job.Dialogue = c.dialogue(cmd)
	cfg, err := c.from.load(job.Log)
	if err != nil {
		return err
	}
	job.TrustFuzzy = cfg.Storage.TrustFuzzy
	if c.files.dataDir != "" {
		job.Files = &restore.Files{CheckDigest: cfg.Tree.Digest}
		job.Files.Directory, job.Files.Current = c.files.find(cfg)
	}
	if job.Files == nil || cfg.hasBucket() {
		if job.From, err = cfg.openBucket(cmd.Context()); err != nil {
			return err
		}
	}
	switch {
	case c.into != "":
		job.To = restore.Directory{Path: c.into, WithDigest: cfg.Tree.Digest, Disk: vfs.OS}
	case c.clone != "":
		job.To, err = c.cloneDestination(cmd, job.From, &cfg.Config)
	case c.subtree.Path != "":
		job.To, c.subtree.AnyCluster = &c.subtree, c.addrs != nil
		c.subtree.Live, err = cfg.servers(c.addrs, c.logins)
	default:
		job.To = restore.InPlace{Config: &cfg.Config, MembersUnknown: c.from.file == "" && cfg.Ensemble == nil}
	}
	if err != nil {
		return err
	}
	return job.Run(cmd.Context())
}

func (c *restoreCommand) cloneDestination(cmd *cobra.Command, from *bucket.Bucket, source *config.Config) (restore.Destination, error) {
	cfg, err := c.loadClone(cmd, sources{})
	if err != nil {
		return nil, err
	}
	_, hasChosen := cfg.merged["bucket.sse"]
	if theirs := source.Bucket.Secrets; (theirs.UsesAge() || theirs.SSE != "") && cfg.Bucket.Secrets.AgeKeyFile == "" && !hasChosen {
		keys := "bucket.age.keyFile"
		if cfg.Bucket.Scheme() == config.SchemeS3 {
			keys += " or bucket.sse"
		}
		return nil, fmt.Errorf("the source is encrypted, and %s would store its znodes in the clear; "+
			"set %s there, or bucket.sse=none to allow that", c.clone, keys)
	}
	b, err := cfg.openBucket(cmd.Context())
	if err != nil {
		return nil, err
	}
	clone := restore.Clone{Bucket: b, Config: &cfg.Config}
	return clone, clone.CheckApartFrom(cmd.Context(), from, source)
}
