//go:build deploy

package deploy

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

const archiveName = "paddock_0.0.0-test_linux_" + runtime.GOARCH

func dist(t *testing.T, name string) string { return filepath.Join(rig.Root(t), "bin", "deploy", name) }

// unpack returns the directory that the archive holds.
func unpack(t *testing.T) string {
	dir := t.TempDir()
	run(t, "tar", "--extract", "--file", dist(t, archiveName+".tar.gz"), "--directory", dir)
	return filepath.Join(dir, archiveName)
}

func TestChecksumsCoverEveryPackage(t *testing.T) {
	out := run(t, "env", "--chdir", dist(t, ""), "sha256sum", "--check", "SHA256SUMS")
	wantText(t, out, ".tar.gz: OK", ".deb: OK")
}

func TestArchiveServesAndRestores(t *testing.T) {
	t.Parallel()
	home, dir := unpack(t), t.TempDir()
	paddock := filepath.Join(home, "bin", "paddock")
	wantText(t, run(t, paddock, "version"), "v0.0.0-test")
	wantText(t, run(t, filepath.Join(home, "bin", "zkServer.sh"), "version"), "Apache ZooKeeper")
	binary, err := elf.Open(paddock)
	check(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}

	port := testkit.ReservePort(t)
	addr := fmt.Sprint("127.0.0.1:", port)
	serve := func() *rig.Process {
		p := rig.Start(t, exec.Command("env", "--chdir", dir, paddock, "serve", fmt.Sprint("-DclientPort=", port)))
		p.Await("the server", func() error { return exec.Command(paddock, "health", addr).Run() })
		return p
	}
	first := serve()
	check(t, create(client.Dialer{}, addr))
	first.Signal(syscall.SIGTERM)
	check(t, first.Wait())
	check(t, os.RemoveAll(filepath.Join(dir, "paddock-data")))
	serve()
	check(t, find(client.Dialer{}, addr))
}

func TestDebianPackage(t *testing.T) {
	t.Parallel()
	root, deb := t.TempDir(), dist(t, "paddock_0.0.0-test_"+runtime.GOARCH+".deb")
	wantText(t, run(t, "dpkg-deb", "--field", deb), "Version: 0.0.0~test", "Architecture: "+runtime.GOARCH)
	run(t, "dpkg-deb", "--extract", deb, root)
	if info, err := os.Stat(root + "/etc/paddock/environment"); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file for credentials: %v, %v", info, err)
	}
	wantText(t, run(t, root+"/usr/bin/paddock", "config", "check", root+"/etc/paddock/zoo.cfg"), "dataDir=/var/lib/paddock")

	check(t, os.WriteFile(root+"/lib/systemd/system/sysinit.target", []byte("[Unit]\n"), 0o644)) // Every service needs it.
	const unit = "/lib/systemd/system/paddock.service"
	if out := run(t, "systemd-analyze", "verify", "--man=no", "--root", root, root+unit); out != "" {
		t.Errorf("systemd-analyze: %s", out)
	}
	run(t, "systemd-analyze", "security", "--offline=yes", "--threshold=20", root+unit) // An exposure of 2.0, of 10.
}

func TestEverySupervisorWaitsForTheLongestStop(t *testing.T) {
	t.Parallel()
	cfg, _, err := config.Parse(config.FromMap("defaults", map[string]string{
		"dataDir": "/data", "initLimit": "10", "syncLimit": "5", "server.1": "a:2888:3888", "server.2": "b:2888:3888",
	}))
	check(t, err)
	longest := cfg.Ensemble.DrainTime + 2*time.Second + 2*cfg.Bucket.DrainTimeout // As docs/maintenance.md adds it up.
	for file, key := range map[string]string{
		"debian/paddock.service": "TimeoutStopSec=", "compose.yaml": "stop_grace_period: ", "helm/paddock/values.yaml": "terminationGracePeriodSeconds: ",
	} {
		text, err := os.ReadFile(filepath.Join(rig.Root(t), "deploy", file))
		check(t, err)
		var seconds time.Duration
		_, value, _ := strings.Cut(string(text), key)
		if _, err := fmt.Sscanf(value, "%d", &seconds); err != nil || seconds*time.Second <= longest {
			t.Errorf("%s allows %d s (%v), and a stop can take %v", file, seconds, err, longest)
		}
	}
}

func TestCloudInitHasSoundSettings(t *testing.T) {
	t.Parallel()
	var example struct {
		Files    []struct{ Content string } `yaml:"write_files"`
		Commands []string                   `yaml:"runcmd"`
	}
	text, err := os.ReadFile(filepath.Join(rig.Root(t), "deploy", "cloud-init.yaml"))
	check(t, err)
	check(t, yaml.Unmarshal(text, &example))
	settings := writeFile(t, t.TempDir(), "zoo.cfg", example.Files[0].Content)
	out := run(t, filepath.Join(unpack(t), "bin", "paddock"), "config", "check", "--strict", settings)
	wantText(t, out, "db.autocreate=false", "server.3=")
	run(t, "sh", "-n", "-c", strings.Join(example.Commands, "\n"))
}
