//go:build interop

package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// awaitOffer returns a connection that has asked as ClickHouse does, and been offered want.
func awaitOffer(t *testing.T, m *rig.Member, want proto.Features) (conn *client.Conn) {
	t.Helper()
	testkit.Await(t, "the offer of extensions", func() error {
		conn = m.Dial()
		reply, err := conn.Do(proto.Request{Op: proto.OpGetData, Path: proto.KeeperFeaturesPath})
		if got := proto.FeaturesOf(reply.Data); err == nil && got != want {
			return fmt.Errorf("%s offers %b, want %b", m, got, want)
		}
		return err
	})
	return conn
}

// writeExtensions uses each, both where it has something to do and where it has not.
func writeExtensions(t *testing.T, conn *client.Conn, root string) {
	t.Helper()
	ensure := func(path string) proto.Request {
		return proto.Request{Op: proto.OpCreateIfNotExists, Path: root + path, ACL: acl.Open.Entries()}
	}
	on := func(op proto.Op, path string) proto.Request {
		return proto.Request{Op: op, Path: root + path, Version: proto.AnyVersion, Limit: 3}
	}
	writes := []proto.Request{
		ensure(""), ensure(""), ensure("/a"), ensure("/a/b"), ensure("/a/b/c"), ensure("/d"),
		on(proto.OpTryRemove, "/d"), on(proto.OpTryRemove, "/no/parent"), on(proto.OpRemoveRecursive, "/a"), on(proto.OpRemoveRecursive, "/a"),
	}
	all := proto.Request{Op: proto.OpMulti, Parts: append(writes, on(proto.OpCheckNotExists, "/no/parent"), ensure("/kept"))}
	for _, req := range append(writes, all) {
		if reply := mustDo(t, conn, req); reply.Outcome() != proto.OK {
			t.Fatalf("%+v gave %+v", req, reply)
		}
	}
	all.Parts = append(slices.Clone(writes), on(proto.OpCheckNotExists, "/kept"))
	if reply := mustDo(t, conn, all); reply.Outcome() != proto.NodeExists {
		t.Fatalf("a multi that must fail gave %+v", reply)
	}
}

func TestEnsembleOffersWritesOnlyWithoutAnApacheVoterAndApacheReadsTheirLog(t *testing.T) {
	t.Parallel()
	const everything = proto.ReadFeatures | proto.WriteFeatures
	e := newEnsemble(t, rig.Paddock, 3)
	leader := e.Start(e.Members...)
	stays, changes := e.Except(leader)[0], e.Except(leader)[1]
	told := awaitOffer(t, stays, everything)
	writeExtensions(t, told, "/before")

	e.Swap(changes, rig.Apache) // It loads what Paddock has logged.
	if _, err := told.NextEvent(); !client.IsHangUp(err) {
		t.Fatalf("ClickHouse's connection got %v, want it closed", err)
	}
	// Those in flight when the offer changes still run, and Apache gets them as proposals.
	writeExtensions(t, awaitOffer(t, stays, proto.ReadFeatures), "/during")
	wantSameDigests(t, e)
	wantSameTrees(t, e)

	stays.Stop() // Apache then has the longer log, and leads.
	create(t, changes.Dial(), "/ahead", proto.Persistent)
	if leader.Stop(); e.Start(stays) != changes {
		t.Fatal("Apache does not lead")
	}
	conn := awaitOffer(t, stays, proto.ReadFeatures)
	if got := mustDo(t, conn, proto.Request{Op: proto.OpListRecursive, Path: "/during", Limit: 9}).Children; len(got) != 1 {
		t.Errorf("under Apache's lead, the listing is %q", got)
	}
	if reply, err := conn.Do(proto.Request{Op: proto.OpRemoveRecursive, Path: "/during", Limit: 9}); reply.Code != proto.Unimplemented {
		t.Errorf("under Apache's lead, a recursive remove gave %v (%v)", reply.Code, err)
	}

	e.Start(leader)
	e.Swap(changes, rig.Paddock)
	writeExtensions(t, awaitOffer(t, stays, everything), "/after")
	wantSameTrees(t, e)
}
