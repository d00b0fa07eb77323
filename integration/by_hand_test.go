//go:build interop

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/wal"
)

func TestPlainZstdTurnsTheBucketIntoApachesDataDir(t *testing.T) {
	bucket := t.TempDir()
	paddock := rig.NewPaddock(t, treeSettings(rig.Settings{"bucket.url": "file://" + bucket})).Start()
	writeVariety(t, connectZk(t, paddock.Addr), "/app")
	objects := func(kind string) []string {
		paths, err := filepath.Glob(filepath.Join(bucket, "1", kind, "*.zst"))
		if err != nil {
			t.Fatal(err)
		}
		return paths
	}
	paddock.Await("a snapshot besides the base", func() error {
		if len(objects("snapshots")) < 2 {
			return errors.New("there is none")
		}
		return nil
	})
	want := readTree(t, paddock)
	if status := paddock.Stop(); status != 0 {
		t.Fatalf("Paddock exited with %d", status)
	}
	addCoveredSegment(t, objects("logs"))

	recoversWhole := func(t *testing.T) {
		apache := rig.NewApache(t, treeSettings(nil))
		recoverByHand(t, bucket, "", apache)
		wantTree(t, apache.Start(), want)
		wantNoComplaints(t, apache)
	}
	t.Run("from the newest snapshot", recoversWhole)
	for _, later := range objects("snapshots")[1:] {
		if err := os.Remove(later); err != nil {
			t.Fatal(err)
		}
	}
	t.Run("from the oldest snapshot", recoversWhole)
}

func TestApacheStartsOnWhatAgeAndZstdRecover(t *testing.T) {
	bucket, key := t.TempDir(), filepath.Join(t.TempDir(), "key.txt")
	if output, err := exec.Command(rig.Tool(t, "age-keygen"), "-o", key).CombinedOutput(); err != nil {
		t.Fatalf("age-keygen: %v\n%s", err, output)
	}
	server := rig.NewPaddock(t, rig.Settings{"bucket.url": "file://" + bucket, "bucket.age.keyFile": key}).Start()
	conn := connectZk(t, server.Addr)
	if _, err := conn.Create("/secret", []byte("hunter2"), 0, zk.WorldACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	conn.Close()
	server.Stop()

	apache := rig.NewApache(t, nil)
	recoverByHand(t, bucket, key, apache)
	if data, _, err := connectZk(t, apache.Start().Addr).Get("/secret"); err != nil || string(data) != "hunter2" {
		t.Errorf("Apache serves %q, %v", data, err)
	}
}

// recoverByHand runs the manual's script on a directory bucket. Without a key, it leaves out age.
func recoverByHand(t *testing.T, bucket, key string, into *rig.Server) {
	t.Helper()
	text := manualExample(t, "formats.md", "sh", "age -d")
	if key == "" {
		text = strings.Replace(text, `age -d -i "$KEY"`, "cat", 1)
	}
	script := exec.Command("bash", "-eu", "-o", "pipefail", "-c", text)
	script.Dir, script.Env = filepath.Join(bucket, "1"), append(os.Environ(), "KEY="+key, "DATA_DIR="+into.DataDir())
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("the manual's script: %v\n%s", err, output)
	}
}

// addCoveredSegment repeats all but the first transaction of a segment in another,
// as a merge leaves them when it is cut short.
func addCoveredSegment(t *testing.T, segments []string) {
	t.Helper()
	for _, segment := range segments {
		var after, last int64
		if _, err := fmt.Sscanf(filepath.Base(segment), "%x-%x", &after, &last); err != nil {
			t.Fatal(err)
		}
		if last-after < 3 {
			continue
		}
		log, err := exec.Command(rig.Tool(t, "zstd"), "-dc", segment).Output()
		if err != nil {
			t.Fatal(err)
		}
		reader := wal.NewReader(bytes.NewReader(log), 0)
		if _, err := reader.Next(); err != nil {
			t.Fatal(err)
		}
		const headerSize = 16
		covered := filepath.Join(filepath.Dir(segment), fmt.Sprintf("%016x-%016x.zst", after+1, last))
		pack := exec.Command(rig.Tool(t, "zstd"), "-f", "-o", covered)
		pack.Stdin = bytes.NewReader(slices.Concat(log[:headerSize], log[reader.Offset():]))
		if output, err := pack.CombinedOutput(); err != nil {
			t.Fatalf("zstd: %v\n%s", err, output)
		}
		return
	}
	t.Fatal("no segment holds three transactions")
}
