package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// writeEnsemble writes the settings of members on a bucket in a folder. It returns their client addresses.
func (s *shell) writeEnsemble(name, bucket string, members int) (addrs []string) {
	cfg := fmt.Appendf(nil, "tickTime=200\ninitLimit=50\nsyncLimit=25\nstandaloneEnabled=false\nforceSync=no\nbucket.url=file://%s\n"+
		"bucket.shipInterval=5ms\nbucket.heartbeat=100ms\nbucket.pollInterval=5ms\n", s.path(bucket))
	for id := 1; id <= members; id++ {
		addrs = append(addrs, testkit.ReserveAddress(s.t))
		cfg = fmt.Appendf(cfg, "server.%d=127.0.0.1:%d:%d;%s\n", id, testkit.ReservePort(s.t), testkit.ReservePort(s.t), addrs[id-1])
	}
	s.write(name, string(cfg))
	return addrs
}

func (s *shell) startMember(cfg string, id int, flags ...string) *process {
	dir := fmt.Sprint("-DdataDir=", s.path(strings.TrimSuffix(cfg, ".cfg")), id)
	return s.start(append([]string{"serve", cfg, fmt.Sprint("-Dmyid=", id), dir}, flags...)...)
}

func (s *shell) startReplica(cfg string, flags ...string) *process {
	return s.serve(append([]string{cfg, "-Dbucket.follow=true", "-DclientPortAddress=127.0.0.1"}, flags...)...)
}

func TestStatusHealthAndCheckAskAReplicaAndNotItsMembers(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.mkdir("bucket")
	member := s.writeEnsemble("zoo.cfg", "bucket", 1)[0]
	s.startMember("zoo.cfg", 1).addr()
	replica := s.startReplica("zoo.cfg").addr()
	status := s.succeeds("status", replica)
	wantText(t, status, replica+"  replica")
	wantNoText(t, status, member)
	wantText(t, s.succeeds("health", replica), "ready")
	wantText(t, s.succeeds("config", "check", "zoo.cfg", "-Dbucket.follow=true", "-DclientPort=0"), "bucket.follow=true")
}
