package main

import (
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	keeperSnapshot  = "keeper/snapshots/snapshot_900.bin.zstd"
	keeperChangelog = "keeper/log/changelog_900_100899.bin"
)

func keeperTree(version byte) []byte {
	return keepertest.Snapshot{Version: version, Index: 900, Zxid: 800, Sessions: 1, Nodes: []keepertest.Node{
		{Path: "/blocks/block-0000001233", Owner: 1},
		{Path: "/blocks", Data: "kept", Sequence: 1234, CVersion: 5000, Children: 1},
		{Path: "/keeper"},
		{Path: "/", Sequence: 1, Children: 2},
	}}.Plain()
}

// newKeeperShell has a stopped Keeper's folder, with some files replaced, and a zoo.cfg for an empty bucket.
func newKeeperShell(t *testing.T, replaced keepertest.Files) *shell {
	sh := newShell(t)
	files := keepertest.Files{
		keeperSnapshot:  keepertest.Zstd(keeperTree(6)),
		keeperChangelog: keepertest.Changelog(900, proto.OpCreate, proto.OpPing, proto.OpCloseSession),
	}
	maps.Copy(files, replaced)
	files.WriteIn(t, sh.dir)
	sh.mkdir("bucket")
	sh.write("zoo.cfg", "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort=0\nbucket.url=file://"+sh.path("bucket"))
	return sh
}

func wantNothingImported(sh *shell) {
	sh.t.Helper()
	objects, err := os.ReadDir(sh.path("bucket"))
	if _, dirErr := os.Stat(sh.path("data")); err != nil || len(objects) > 0 || !os.IsNotExist(dirErr) {
		sh.t.Errorf("the bucket has %v (%v), and the dataDir gives %v", objects, err, dirErr)
	}
}

var importTargets = []string{"--into=data", "--clone=zoo.cfg"}

func TestImportedServerGoesOnWithKeepersNumbers(t *testing.T) {
	for _, target := range importTargets {
		for name, file := range map[string][]byte{"zstd": keepertest.Zstd(keeperTree(9)), "LZ4": keepertest.LZ4(keeperTree(5))} {
			t.Run(target+" "+name, func(t *testing.T) {
				t.Parallel()
				sh := newKeeperShell(t, keepertest.Files{keeperSnapshot: file})
				wantText(t, sh.ends(1, "import", "keeper", target), "pass --yes")
				wantText(t, sh.succeeds("import", "keeper", target, "--dry-run"), "dry run")
				wantNothingImported(sh)
				wantText(t, sh.succeeds("import", "keeper", target, "--yes"), "2 entries after it, and no write", "1 open session", "/blocks/block-0000001233", "Imported into")
				wantText(t, sh.fails("import", "keeper", target, "--yes"), map[string]string{"--into=data": "holds data", "--clone=zoo.cfg": "not empty"}[target])

				server := sh.serve("zoo.cfg")
				next := server.do(proto.Request{Op: proto.OpCreate, Path: "/blocks/block-", Mode: proto.PersistentSequential, ACL: acl.Open.Entries()})
				blocks := server.do(proto.Request{Op: proto.OpGetData, Path: "/blocks"})
				if next.Path != "/blocks/block-0000001234" || string(blocks.Data) != "kept" || blocks.Stat.NumChildren != 1 || blocks.Stat.Pzxid <= 800 {
					t.Errorf("created %s, in %+v", next.Path, blocks)
				}
				wantNoText(t, fmt.Sprint(server.do(proto.Request{Op: proto.OpGetChildren, Path: "/"}).Children), "[keeper", " keeper")
				wantNoText(t, server.stderr(), "digest differs")
			})
		}
	}
}

func TestImportWritesNothingFromABadSnapshot(t *testing.T) {
	whole := keepertest.Zstd(keeperTree(6))
	for want, file := range map[string][]byte{"its version is 10": keepertest.Zstd(keeperTree(10)), "cut short": whole[:len(whole)-1]} {
		sh := newKeeperShell(t, keepertest.Files{keeperSnapshot: file, "keeper/snapshots/snapshot_800.bin.zstd": whole})
		for _, target := range importTargets {
			wantText(t, sh.fails("import", "keeper", target, "--yes"), keeperSnapshot, want)
		}
		wantNothingImported(sh)
	}
}

func TestImportLosesLaterWritesOnlyOnRequest(t *testing.T) {
	t.Parallel()
	sh := newKeeperShell(t, keepertest.Files{
		keeperChangelog:   keepertest.Changelog(900, proto.OpCreate, proto.OpMulti),
		"away/copy/saved": keepertest.Zstd(keeperTree(6)),
	})
	for _, target := range importTargets {
		wantText(t, sh.ends(1, "import", keeperSnapshot, target, "--yes", "--accept=no-changelog,names"), "1 write after", "csnp", "--accept=later-writes")
		wantText(t, sh.ends(1, "import", "away/copy/saved", target, "--yes"), "--changelog-dir", "--accept=no-changelog")
	}
	wantText(t, sh.ends(1, "import", "away/copy/saved", "--into=data", "--dry-run", "--changelog-dir=keeper/log"), "1 write after")
	wantText(t, sh.fails("import", "keeper", "--into=data", "--yes", "--changelog-dir=absent"), "absent: no such file")
	wantText(t, sh.fails("import", "keeper", "--into=data", "--accept=all"), "use one of")
	wantNothingImported(sh)
	sh.succeeds("import", "away/copy/saved", "--into=data", "--yes", "--accept=no-changelog")
	sh.succeeds("import", "keeper", "--clone=zoo.cfg", "--yes", "--accept=later-writes")
}

func TestEachImportNamesTheOther(t *testing.T) {
	t.Parallel()
	sh := newKeeperShell(t, keepertest.Files{"app.json": []byte(`{"format":"paddock-subtree"}`)})
	wantText(t, sh.fails("import", "app.json", "/copy"), "'paddock shell import app.json [PATH]'")
	wantText(t, sh.fails("import", "keeper"), "--into DIR", "--clone zoo.cfg")
	server := sh.serve("zoo.cfg")
	for _, name := range []string{"keeper", keeperSnapshot} {
		wantText(t, sh.ends(2, "shell", "-s", server.addr(), "import", name), "'paddock import "+name+" --into DIR'")
	}
}
