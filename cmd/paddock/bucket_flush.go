package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
)

func newBucketFlushCommand(f *bucketFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flush [zoo.cfg]",
		Short: "Wait until all that is committed is in the bucket",
		Long: `Wait until all that is committed now is in the bucket.

It asks any one server, Paddock or Apache, as an ordinary client, and then
watches the bucket.`,
		Example: "  paddock bucket flush --config conf/zoo.cfg --timeout 30s",
	}
	var servers []string
	parsedFlag(cmd.Flags(), &servers, "server", cli.ParseAddrs, "ask `host:port,...`, not the servers of the settings")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "fail after this long")
	return f.onBucket(cmd, func(ctx context.Context, cfg settings, b *bucket.Bucket) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be positive; write it like 30s")
		}
		if len(servers) == 0 {
			servers = cfg.ClientAddrs()
		}
		dialer, err := cfg.dialer()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("not flushed within %s", *timeout))
		defer cancel()
		flushed, err := bucket.Flush(ctx, b, dialer, servers)
		if err != nil {
			return err
		}
		return f.print(cmd, flushed, sentence("%s holds all that was committed, up to %s.", b, flushed.Zxid))
	})
}
