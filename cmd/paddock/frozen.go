package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/host"
	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/server"
)

// This file is for --at, which serves a past tree. That holds what was deleted on purpose, under the ACLs of its time.

// locate says which point a target stands for, and returns that as a server takes it.
func (s settings) locate(ctx context.Context, target bucket.Target, prompt io.Writer) (at string, err error) {
	job := restore.Job{Target: target, Dialogue: restore.Dialogue{Prompt: prompt}}
	if job.From, err = s.openBucket(ctx); err != nil {
		return "", err
	}
	found, bytes, err := job.Locate(ctx)
	if err != nil {
		return "", withRemedy(err)
	}
	fmt.Fprintf(prompt, "Reading the tree as of %s, from %s in the bucket\n", describeMoment(found), humanize.IBytes(uint64(bytes)))
	return found.Zxid.String(), nil
}

// frozenDefinitions overrides what a member's settings would expose or write, and leaves the member
// its ports for HTTP. The user's -D flags override these in turn.
func (s sources) frozenDefinitions() []string {
	definitions := strings.Fields(`bucket.follow=true bucket.maxStaleness=0 audit.enable=false
		admin.serverAddress=127.0.0.1 admin.serverPort=0 metricsProvider.httpHost=127.0.0.1 metricsProvider.httpPort=0 pprof.enabled=false`)
	s.definitions = slices.Concat(definitions, s.definitions)
	all, _ := s.collect() // Loading them says what is wrong.
	given := config.Merge(all.settings)
	hasSecurePort, hasPort := given["secureClientPort"] != "", given["clientPort"] != ""
	if hasSecurePort {
		definitions = append(definitions, "secureClientPortAddress=127.0.0.1")
	} else if !hasPort { // A member's may be on its server line.
		definitions = append(definitions, "clientPort=2181")
	}
	if hasPort || !hasSecurePort {
		definitions = append(definitions, "clientPortAddress=127.0.0.1")
	}
	return definitions
}

// treeKeys are the settings that change what a tree shows.
var treeKeys = []string{"jute.maxbuffer", "extendedTypesEnabled", "emulate353TTLNodes", "snapshot.trust.fuzzy"}

// serveInProcess starts a server that no other process can reach. It checks no ACL, as whoever can read the bucket has every znode.
func (s settings) serveInProcess(ctx context.Context, target bucket.Target, prompt io.Writer) (*server.Server, client.Servers, error) {
	at, err := s.locate(ctx, target, prompt)
	if err != nil {
		return nil, client.Servers{}, err
	}
	store, err := s.openStore(ctx)
	if err != nil {
		return nil, client.Servers{}, err
	}
	chosen := maps.Clone(s.merged)
	maps.DeleteFunc(chosen, func(key, _ string) bool { return !slices.Contains(treeKeys, key) })
	chosen["skipACL"] = "yes"
	network := vnet.Pipes()
	frozen, err := server.Start(host.With(ctx, host.Host{Network: network}), server.Config{Settings: chosen, Bucket: store, At: at})
	if err != nil {
		return nil, client.Servers{}, err
	}
	return frozen, client.Servers{Addrs: []string{frozen.Addr()}, Dialer: client.Dialer{Network: network}, MaxRequest: s.Network.MaxFrame}, nil
}
