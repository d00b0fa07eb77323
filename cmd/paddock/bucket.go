package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/objectstore/archive"
)

func newBucketCommand() *cobra.Command {
	var from sources
	cmd := &cobra.Command{
		Use:   "bucket",
		Short: "Look at or mark the bucket; no server need be running",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	from.addFlags(cmd.PersistentFlags())
	cmd.AddCommand(
		newStatusCommand(&from),
		newMarkCommand(&from, "init", "Allow a new cluster in an empty prefix, when db.autocreate is false",
			(*archive.Archive).Init, "%s is ready for a new cluster.\n"),
		newMarkCommand(&from, "retire", "Keep servers from restoring from this prefix by themselves",
			(*archive.Archive).Retire, "%s is retired. To undo this, delete its "+archive.RetiredKey+".\n"),
	)
	return cmd
}

func newMarkCommand(from *sources, name, short string, mark func(*archive.Archive, context.Context) error, done string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := openArchive(cmd, from, true)
			if err != nil {
				return err
			}
			if err := mark(a, cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), done, a)
			return err
		},
	}
}

func openArchive(cmd *cobra.Command, from *sources, toWrite bool) (*archive.Archive, error) {
	cfg, err := from.load(newLogger(cmd))
	if err == nil && toWrite {
		err = cfg.makeDefaultBucket()
	}
	if err != nil {
		return nil, err
	}
	store, err := cfg.openBucket(cmd.Context())
	if err != nil {
		return nil, err
	}
	if store == nil {
		return nil, errors.New("no bucket is set: give bucket.url in the file, or as -Dbucket.url=s3://name/prefix")
	}
	return archive.New(store, ""), nil
}
