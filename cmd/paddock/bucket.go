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
	cmd.AddCommand(newStatusCommand(&from), newInitCommand(&from), newRetireCommand(&from))
	return cmd
}

func newInitCommand(from *sources) *cobra.Command {
	return &cobra.Command{
		Use:   "init [zoo.cfg]",
		Short: "Allow a new cluster in an empty prefix, when db.autocreate is false",
		Args:  from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := from.load(newLogger(cmd))
			if err != nil {
				return err
			}
			if err := cfg.makeDefaultBucket(); err != nil {
				return err
			}
			a, err := cfg.openArchive(cmd.Context())
			if err != nil {
				return err
			}
			if err := a.Init(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is ready for a new cluster.\n", a)
			return err
		},
	}
}

func newRetireCommand(from *sources) *cobra.Command {
	return &cobra.Command{
		Use:   "retire [zoo.cfg]",
		Short: "Keep servers from restoring from this prefix by themselves",
		Args:  from.takeFile,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := from.openArchive(cmd)
			if err != nil {
				return err
			}
			if err := a.Retire(cmd.Context()); err != nil {
				return withRemedy(err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is retired. To undo this, delete its %s.\n", a, archive.RetiredKey)
			return err
		},
	}
}

func (s *sources) openArchive(cmd *cobra.Command) (*archive.Archive, error) {
	cfg, err := s.load(newLogger(cmd))
	if err != nil {
		return nil, err
	}
	return cfg.openArchive(cmd.Context())
}

func (s settings) openArchive(ctx context.Context) (*archive.Archive, error) {
	store, err := s.openBucket(ctx)
	if err != nil {
		return nil, err
	}
	if store == nil {
		return nil, errors.New("no bucket is set: give bucket.url in the file, or as -Dbucket.url=s3://name/prefix")
	}
	return archive.New(store, ""), nil
}

// withRemedy explains an empty bucket to a command that needs history in it.
func withRemedy(err error) error {
	if errors.Is(err, archive.ErrNoTimeline) {
		return fmt.Errorf("%w: no server has shipped to it yet; if one should have, check bucket.url", err)
	}
	return err
}
