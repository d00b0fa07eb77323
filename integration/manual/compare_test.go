//go:build interop

package manual

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/wal"
)

func TestMain(m *testing.M) { rig.RunWithLightJVMs(m) }

func TestMigrationsCheckPassesOnAQuietMixedEnsembleUntilOneByteDiffers(t *testing.T) {
	e := rig.NewEnsemble(t, rig.Apache, 3, rig.Settings{"4lw.commands.whitelist": "hash", "preAllocSize": "1024"})
	paddock := e.Members[0]
	paddock.Kind, e.Members[1].ApacheRelease, e.Members[2].ApacheRelease = rig.Paddock, rig.Apache38, rig.Apache39
	e.Start(e.Members...)
	const value, forged = "the value 1", "the value 2"
	reply, err := paddock.Dial().Do(proto.Request{Op: proto.OpCreate, Path: "/a", Data: []byte(value), ACL: acl.Open.Entries()})
	if err != nil || reply.Code != proto.OK {
		t.Fatal(reply.Code, err)
	}
	for _, m := range e.Members {
		if digests := m.Digests(); len(digests) > 0 {
			t.Fatalf("the ensemble is not quiet: %s has the digests %v", m, digests)
		}
	}
	if output, err := runMigrationsCheck(t, e); err != nil || strings.Count(output, "127.0.0.1:") != len(e.Members) {
		t.Fatalf("with equal trees it gives %v:\n%s", err, output)
	}

	paddock.Kill()
	for _, path := range paddock.Files("log.*") {
		replaceInLog(t, path, value, forged)
	}
	e.Start(paddock)
	if reply, err := paddock.Dial().Do(proto.Request{Op: proto.OpGetData, Path: "/a"}); string(reply.Data) != forged {
		t.Fatalf("%s serves %q, %v", paddock, reply.Data, err)
	}
	if output, err := runMigrationsCheck(t, e); err == nil || !strings.Contains(output, "trees differ") {
		t.Fatalf("with trees that differ it gives %v:\n%s", err, output)
	}
}

// With digests off, Apache gives 0 for any tree.
func TestComparisonRefusesAnApacheThatKeepsNoDigest(t *testing.T) {
	apache, paddock := rig.NewApache(t, rig.Settings{"digest.enabled": "false"}).Start(), rig.NewPaddock(t, nil).Start()
	output, err := exec.Command(rig.PaddockBinary(t), "compare", apache.Addr+","+paddock.Addr, "--timeout=90s").CombinedOutput()
	if err == nil || !strings.Contains(string(output), apache.Addr+" keeps no digest") {
		t.Errorf("it gives %v:\n%s", err, output)
	}
}

// runMigrationsCheck runs the commands of docs/migrating.md, with e's addresses for those of the page.
func runMigrationsCheck(t *testing.T, e *rig.Ensemble) (string, error) {
	commands := readPage(t, filepath.Join(root, "docs", "migrating.md")).blocks[block{"comparing-the-trees", "sh"}]
	addrs := e.Addrs()
	cmd := exec.Command("bash", "-e", "-c", strings.NewReplacer("zk1:2181", addrs[0], "zk2:2181", addrs[1], "zk3:2181", addrs[2]).Replace(commands))
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Environ(), "PATH="+filepath.Dir(rig.PaddockBinary(t)))
	shell := rig.Start(t, cmd)
	err := shell.Wait()
	t.Log(shell.Output())
	return shell.Output(), err
}

// replaceInLog gives the changed records valid checksums, so that nothing repairs them.
func replaceInLog(t *testing.T, path, old, replacement string) {
	log := wal.AppendHeader(nil)
	err := wal.Scan(os.DirFS(filepath.Dir(path)), filepath.Base(path), 0, 0, func(r wal.Record, _ int64) (bool, error) {
		log = wal.AppendRecord(log, bytes.ReplaceAll(r, []byte(old), []byte(replacement)))
		return true, nil
	})
	if err == nil {
		err = os.WriteFile(path, log, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
