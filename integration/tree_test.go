//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const superuser = "super:secret"

// treeSettings adds to more what writeVariety and readTree need, and makes logs
// roll and snapshots come every few dozen writes.
func treeSettings(more rig.Settings) rig.Settings {
	user, password, _ := strings.Cut(superuser, ":")
	settings := rig.Settings{
		"DigestAuthenticationProvider.superDigest": zk.DigestACL(zk.PermAll, user, password)[0].ID,

		"extendedTypesEnabled": "true",
		"minSessionTimeout":    "600000", // So no ephemeral expires, however slow the machine.
		"maxSessionTimeout":    "600000",
		"snapCount":            "100",
		"preAllocSize":         "64",
		"bucket.shipInterval":  "20ms",
		"bucket.heartbeat":     "200ms", // An empty disk waits two of these.

		"bucket.minSnapshotInterval": "1ms",
	}
	maps.Copy(settings, more)
	return settings
}

// queueCreates is how many sequence numbers writeVariety uses in root/queue.
const queueCreates = 150

// writeVariety makes every kind of znode under root, with every kind of write.
// The ephemeral ones belong to conn.
func writeVariety(t *testing.T, conn *zk.Conn, root string) {
	t.Helper()
	open := zk.WorldACL(zk.PermAll)
	must := func(_ any, err error) {
		t.Helper()
		wantZkError(t, err, nil)
	}
	must(conn.Create(root, nil, 0, open))
	must(conn.Create(root+"/empty", []byte{}, 0, open))
	must(conn.Create(root+"/größe", bytes.Repeat([]byte{0, 1, 0xfe, 0xff}, 50_000), 0, open))
	must(conn.Create(root+"/secret", []byte("ann's"), 0, zk.DigestACL(zk.PermAll, "ann", "secret")))
	must(conn.CreateContainer(root+"/box", nil, zk.FlagContainer, open))
	must(conn.CreateTTL(root+"/box/brief", nil, zk.FlagTTL, open, time.Hour))
	must(conn.Create(root+"/members", nil, 0, open))
	must(conn.Create(root+"/members/m-", []byte("up"), zk.FlagEphemeralSequential, open))
	must(conn.Create(root+"/queue", nil, 0, open))
	for i := range queueCreates {
		job, err := conn.Create(root+"/queue/job-", fmt.Append(nil, i), zk.FlagSequence, open)
		wantZkError(t, err, nil)
		switch i % 5 {
		case 0:
			must(conn.Set(job, []byte("changed"), 0))
		case 1:
			must(conn.SetACL(job, append(zk.WorldACL(zk.PermRead), zk.ACL{Perms: zk.PermAll, Scheme: "ip", ID: "127.0.0.0/8"}), 0))
		case 2:
			must(conn.Multi(&zk.CreateRequest{Path: job + "/part", Acl: open}, &zk.SetDataRequest{Path: job, Data: []byte("split")}))
		case 3:
			_, err := conn.Multi(&zk.DeleteRequest{Path: job}, &zk.CheckVersionRequest{Path: root, Version: 7})
			wantZkError(t, err, zk.ErrBadVersion)
		case 4: // The last job goes too, so that no name gives the counter away.
			wantZkError(t, conn.Delete(job, 0), nil)
		}
	}
}

// wantSequenceGoesOn uses the next sequence number of a writeVariety.
func wantSequenceGoesOn(t *testing.T, conn *zk.Conn, root string) {
	t.Helper()
	job, err := conn.Create(root+"/queue/job-", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll))
	if want := fmt.Sprintf("%s/queue/job-%010d", root, queueCreates); job != want || err != nil {
		t.Errorf("got %q, %v; want %q", job, err, want)
	}
}

// znodes is a tree, by path.
type znodes map[string]client.Node

// readTree returns the tree but for the ledger, which has its own audit, and
// /zookeeper, where Paddock names its timeline.
func readTree(t *testing.T, server *rig.Server) znodes {
	t.Helper()
	conn := server.Dial()
	mustDo(t, conn, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(superuser)})
	root := mustDo(t, conn, proto.Request{Op: proto.OpGetChildren2, Path: "/"})
	tree := znodes{"/": {Stat: root.Stat}}
	for _, name := range root.Children {
		if top := "/" + name; top != ledger.Root && top != "/zookeeper" {
			nodes, err := conn.Walk(top)
			if err != nil {
				t.Fatal(err)
			}
			maps.Copy(tree, nodes)
		}
	}
	return tree
}

// withoutEphemerals returns the tree as it is once all sessions have ended at zxid.
func (z znodes) withoutEphemerals(zxid int64) znodes {
	rest := maps.Clone(z)
	for name, node := range z {
		if node.Stat.EphemeralOwner != 0 {
			delete(rest, name)
			parent := rest[path.Dir(name)]
			parent.Stat.NumChildren--
			parent.Stat.CVersion++
			parent.Stat.Pzxid = zxid
			rest[path.Dir(name)] = parent
		}
	}
	return rest
}

func wantTree(t *testing.T, server *rig.Server, want znodes) {
	t.Helper()
	if diff := cmp.Diff(want, readTree(t, server), cmp.Comparer(sameData)); diff != "" {
		t.Fatalf("the tree differs (-want +got):\n%.4000s", diff)
	}
}

// sameData tells null data from empty, as clients can.
func sameData(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
