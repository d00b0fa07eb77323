//go:build disks

package server_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

const insideNamespace = "PADDOCK_TEST_MOUNT_NAMESPACE"

// withOwnMounts runs a test again, in a process that has a mount namespace of its own.
func withOwnMounts(t *testing.T, test func()) {
	if os.Getenv(insideNamespace) != "" {
		test()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), insideNamespace+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in a user namespace, which the kernel must allow: %v\n%s", err, out)
	}
}

// smallVolume mounts 1 MiB, of which another program has taken all but 128 KiB.
func smallVolume(t *testing.T) (root string, free func()) {
	root = t.TempDir()
	d, ballast := versionDirIn(t, root), filepath.Join(root, "ballast")
	d.check(syscall.Mount("tmpfs", root, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { d.check(syscall.Unmount(root, syscall.MNT_DETACH)) })
	d.check(os.WriteFile(ballast, make([]byte, 896<<10), 0o600))
	return root, func() { d.check(os.Remove(ballast)) }
}

func TestVolumeThatFillsDuringAnAppendLosesNothing(t *testing.T) {
	withOwnMounts(t, func() {
		m := newMachine(t, nil)
		root, free := smallVolume(t)
		m.config.DataDir = root
		var l ledger
		for s := m.start().dial(); l.write(s.Conn, 3) == nil; {
			if l.acked.Load() > 1000 {
				t.Fatal("the volume does not fill")
			}
		}
		<-m.Done()
		if err := m.Close(); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "free space") || l.acked.Load() == 0 {
			t.Fatalf("after %d writes, it stopped with %v", l.acked.Load(), err)
		}
		// A supervisor starts it again at once, on the volume that is still full.
		if err := m.tryStart(t.Context()); err == nil {
			_ = m.Close() // It may meet the full volume again.
		} else if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}

		free()
		s := m.start().dial()
		m.versionDir().check(checkEntries(s.tree(), l.acked.Load()))
		s.do(create("/after", ""))
	})
}

func TestVolumeThatFillsDuringASnapshotLosesNothing(t *testing.T) {
	withOwnMounts(t, func() {
		m := newMachine(t, settings{"dataLogDir": t.TempDir(), "snapCount": "20", "autopurge.purgeInterval": "1"})
		root, free := smallVolume(t)
		m.config.DataDir = root
		d, s := m.versionDir(), m.start().dial()
		var l ledger
		writeUntil := func(line string, more int) {
			want := strings.Count(m.log.String(), line) + more
			testkit.Await(t, line, func() error {
				if d.check(l.write(s.Conn, 5)); strings.Count(m.log.String(), line) < want {
					return errors.New("too few so far")
				}
				return nil
			})
		}
		writeUntil("no space left on device", 4)
		want := s.tree()
		m.stop()
		if left := d.names("partial.*"); len(left) > 0 {
			t.Errorf("%s still take up the volume", left)
		}

		free()
		m.start().stop() // With a purge, which must keep three whole snapshots.
		kept := d.snapshots()
		if len(kept) != 3 {
			t.Fatalf("the snapshots are %v, want three", kept)
		}
		d.remove(kept[1].Name, kept[2].Name)
		m.startsWithTree(want)
		s = m.start().dial()
		writeUntil(`msg="wrote a snapshot"`, 1)
		d.check(checkEntries(s.tree(), l.acked.Load()))
	})
}

// byBindMount also makes dataDir read-only, as a container's root may be.
func byBindMount(m *machine, volume string) {
	d, root := m.versionDir(), m.config.DataDir
	d.check(syscall.Mount("tmpfs", root, "tmpfs", 0, "size=64k"))
	m.t.Cleanup(func() { d.check(syscall.Unmount(root, syscall.MNT_DETACH)) })
	d.check(os.Mkdir(d.Path(""), 0o750))
	d.check(syscall.Mount("", root, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	d.check(syscall.Mount(volume, d.Path(""), "", syscall.MS_BIND, ""))
}

func TestVolumeThatIsMountedOnTheVersionDir(t *testing.T) {
	withOwnMounts(t, func() { testVolumeOnVersionDir(t, byBindMount) })
}
