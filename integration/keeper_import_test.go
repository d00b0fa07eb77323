//go:build interop

package integration

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// keeperZxid is past the first epoch's, as a busy Keeper's flat count gets.
const keeperZxid = 5<<32 + 77

// writeKeepersFolder lists children before their parents, as Keeper may.
func writeKeepersFolder(t *testing.T) string {
	ann := acl.Entry{Perms: acl.All, Scheme: "digest", ID: zk.DigestACL(zk.PermAll, "ann", "secret")[0].ID}
	snapshot := keepertest.Snapshot{Version: 9, Index: 900, Zxid: keeperZxid, Sessions: 1, ACLs: [][]acl.Entry{{ann}}, Nodes: []keepertest.Node{
		{Path: "/box/brief", TTLMs: 3_600_000, Mtime: time.Now().UnixMilli()},
		{Path: "/blocks/lock", Owner: 1},
		{Path: "/secret", Data: "ann's", ACL: 1, Czxid: 3, Mzxid: keeperZxid, Pzxid: 3, Ctime: 10, Mtime: 20, Version: 6, AVersion: 2},
		{Path: "/blocks", Sequence: 2_000_000_000, CVersion: 17, Children: 1},
		{Path: "/box", Owner: math.MinInt64, Sequence: 1, Children: 1},
		{Path: "/keeper"},
		{Path: "/", Sequence: 3, Children: 4},
	}}
	return keepertest.Files{
		"snapshots/snapshot_900.bin.zstd": keepertest.Zstd(snapshot.Plain()),
		"log/changelog_900_100899.bin":    keepertest.Changelog(900, proto.OpMulti, proto.OpCloseSession),
	}.WriteIn(t, t.TempDir())
}

// wantKeepersTree takes one sequential name through each server.
func wantKeepersTree(t *testing.T, servers ...*rig.Server) {
	t.Helper()
	for i, server := range servers {
		conn, err := client.Dial(t.Context(), server.Addr, proto.ConnectRequest{TimeoutMs: 30_000, LastZxidSeen: keeperZxid})
		wantZkError(t, err, nil)
		if got, want := mustDo(t, conn, sequential("/blocks")).Path, fmt.Sprint("/blocks/n", 2_000_000_000+i); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		read := proto.Request{Op: proto.OpGetData, Path: "/secret"}
		if reply, err := conn.Do(read); reply.Code != proto.NoAuth {
			t.Errorf("without a login, got %v, %v", reply.Code, err)
		}
		mustDo(t, conn, proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("ann:secret")})
		want := proto.Stat{Czxid: 3, Mzxid: keeperZxid, Pzxid: 3, Ctime: 10, Mtime: 20, Version: 6, AVersion: 2, DataLength: 5}
		if reply := mustDo(t, conn, read); string(reply.Data) != "ann's" || reply.Stat != want {
			t.Errorf("got %q, %+v", reply.Data, reply.Stat)
		}
		conn.Close()
		if got := readTree(t, server); len(got) != 6+i || got["/box/brief"].Data == nil {
			t.Errorf("the tree is %v", got)
		}
	}
}

func TestApacheServesADirectoryImportedFromKeeper(t *testing.T) {
	t.Parallel()
	apache := rig.NewApache(t, treeSettings(nil))
	mustRun(t, rig.NewPaddock(t, nil), "import", writeKeepersFolder(t), "--yes", "--into", apache.DataDir())
	wantKeepersTree(t, apache.Start())
	apache.AwaitMetric("zk_digest_mismatches_count", "0")
}

func TestEnsembleStartsFromCopiesOfAnImportedDirectory(t *testing.T) {
	t.Parallel()
	e, imported := rig.NewEnsemble(t, rig.Paddock, 3, treeSettings(nil)), t.TempDir()
	mustRun(t, e.Members[0].Server, "import", writeKeepersFolder(t), "--yes", "--into", imported)
	var servers []*rig.Server
	for _, m := range e.Members {
		wantZkError(t, os.CopyFS(filepath.Join(m.DataDir(), "version-2"), os.DirFS(filepath.Join(imported, "version-2"))), nil)
		servers = append(servers, m.Server)
	}
	e.Start(e.Members...)
	wantKeepersTree(t, servers...)
}

func TestEnsembleStartsFromABucketImportedFromKeeper(t *testing.T) {
	t.Parallel()
	servers := rig.StartMinIO(t).NewDisposable(t, 3, treeSettings(nil))
	mustRun(t, servers[0], "bucket", "check") // It also writes the zoo.cfg.
	cmd := exec.Command(rig.PaddockBinary(t), "import", writeKeepersFolder(t), "--yes", "--clone", servers[0].ConfigFile)
	cmd.Env = append([]string{"AWS_EC2_METADATA_DISABLED=true"}, servers[0].Env...)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	servers.Start()
	wantKeepersTree(t, servers...)
}
