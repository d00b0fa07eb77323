package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/server"
)

func newServeCommand() *cobra.Command {
	var from sources
	var readyFD uint
	var at bucket.Target
	cmd := &cobra.Command{
		Use:   "serve [zoo.cfg | port dataDir [tickTime [maxClientCnxns]]]",
		Short: "Serve ZooKeeper clients",
		Long: `Serve ZooKeeper clients until SIGTERM or Ctrl-C.

With no file, the server listens on 127.0.0.1:2181, keeps its data in
./paddock-data and ships it to the folder ./paddock-bucket. Settings also come
from PADDOCK_* variables, the ZOO_* variables of container images, and -D
options in JVMFLAGS. "paddock config check" shows the result.

With several server.N lines, the server is the member of that ensemble whose id
is in the file myid, in dataDir, or in the setting myid.

With bucket.follow=true, it is a replica, which needs no disk and serves only
reads, from the bucket. With --at, it serves the tree as it was at one point,
and listens only on loopback, unless a -D flag gives another address.`,
		Example: `  paddock serve
  paddock serve conf/zoo.cfg
  paddock serve conf/zoo.cfg -Dbucket.url=s3://backups/kafka
  paddock serve conf/ensemble.cfg -Dmyid=1 -DdataDir=paddock-data/1
  paddock serve conf/zoo.cfg -Dbucket.follow=true
  paddock serve conf/zoo.cfg --at "1h ago" -DclientPort=2182`,
		Args: from.takeFileOrPort,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, from, at, readyFD) },
	}
	from.addFlags(cmd.Flags())
	parsedFlag(cmd.Flags(), &at, "at", parsePoint, "serve the bucket's tree, frozen as it was at this time or zxid (`point`)")
	cmd.Flags().UintVar(&readyFD, "ready-fd", 0, "write a newline to this file `descriptor` once the server has started")
	return cmd
}

// serve tells readyFD, unless that is 0, when the server has started.
func serve(cmd *cobra.Command, from sources, at bucket.Target, readyFD uint) error {
	// The command shares the server's queue, so that a stalled stderr holds up neither a start nor a stop.
	ctx, log := cmd.Context(), base.NewAsyncLog(newLogger(cmd).Handler())
	go tuneGC(ctx)
	s, err := startServer(ctx, from, at, log.Logger, cmd.ErrOrStderr())
	if err != nil {
		defer log.Drain()
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			log.Info("stopped before serving")
			return nil
		}
		return err
	}
	if readyFD != 0 {
		ready := os.NewFile(uintptr(readyFD), "ready-fd")
		fmt.Fprintln(ready) // The reader may have stopped waiting.
		ready.Close()
	}
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case <-s.Done():
	}
	return s.Close() // It drains the log.
}

func startServer(ctx context.Context, from sources, target bucket.Target, log *slog.Logger, prompt io.Writer) (*server.Server, error) {
	isFrozen := target != bucket.Target{}
	if isFrozen {
		from.definitions = append(from.frozenDefinitions(), from.definitions...)
	}
	cfg, err := from.loadMember(log)
	if err != nil {
		return nil, err
	}
	where := cfg.summary()
	if cfg.isBare {
		log.Info("starting with no zoo.cfg, on the defaults", where...)
	} else {
		log.Info("starting", append(where, "config", cmp.Or(from.file, "none"))...)
	}
	limitMemory(ctx, log)
	addSpareThread()
	if err := cfg.makeDefaultBucket(); err != nil {
		return nil, err
	}
	store, err := cfg.openDriver(ctx)
	if err != nil {
		return nil, err
	}
	var at string
	if isFrozen {
		if at, err = cfg.locate(ctx, target, prompt); err != nil {
			return nil, err
		}
	}
	return server.Start(ctx, server.Config{Settings: cfg.merged, File: from.file, Bucket: store, At: at, Logger: log})
}

// summary returns the attributes of the line that a server logs first.
func (s settings) summary() []any {
	address := "none"
	if !s.Network.NoPort {
		address = hostPort(s.Network.Address, s.Network.Port)
	}
	attrs := []any{"address", address, "data", s.Storage.DataDir, "bucket", cmp.Or(s.Bucket.URL, "none")}
	if s.Bucket.Follow {
		attrs = slices.Delete(attrs, 2, 4)
	}
	if s.TLS.HasPort {
		attrs = append(attrs, "secureAddress", hostPort(s.TLS.Address, s.TLS.Port))
	}
	if e := s.Ensemble; e != nil {
		attrs = append(attrs, "myid", e.ID, "peerType", e.Self().PeerType(), "voters", e.Members.Voters())
	}
	return attrs
}
