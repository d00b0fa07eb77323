// Package containers tests the image and the Compose file on Docker or podman: run
// "make test-containers". It is a module of its own, so that Paddock's does not need
// testcontainers-go. It pulls no image, and builds MinIO's from a static binary.
package containers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/exec"
)

const (
	root     = "../.."
	patience = 90 * time.Second
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := done(); err != nil; err = done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// buildImage returns the name of an image that lasts until the test ends.
func buildImage(t *testing.T, name, dir string) string {
	provider, err := testcontainers.NewDockerProvider()
	check(t, err)
	image, err := provider.BuildImage(t.Context(), &testcontainers.ContainerRequest{
		FromDockerfile: testcontainers.FromDockerfile{Context: dir, Repo: "localhost/paddock-test/" + name},
	})
	check(t, err)
	t.Cleanup(func() {
		_, err := provider.Client().ImageRemove(context.Background(), image, client.ImageRemoveOptions{PruneChildren: true})
		check(t, errors.Join(err, provider.Close()))
	})
	return image
}

func buildMinIO(t *testing.T) string {
	dir := t.TempDir()
	binary, err := os.ReadFile(filepath.Join(root, ".tools", "bin", "minio"))
	if err != nil {
		t.Fatalf("%v: run scripts/install-tools.sh containers", err)
	}
	check(t, os.WriteFile(filepath.Join(dir, "minio"), binary, 0o755))
	const recipe = "FROM scratch\nCOPY minio /\nVOLUME /data\nENTRYPOINT [\"/minio\"]\n"
	check(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(recipe), 0o644))
	return buildImage(t, "minio", dir)
}

// start runs a container until the test ends, and prints its log if the test fails.
func start(t *testing.T, image string, options ...testcontainers.ContainerCustomizer) *testcontainers.DockerContainer {
	t.Helper()
	c, err := testcontainers.Run(t.Context(), image, options...)
	testcontainers.CleanupContainer(t, c, testcontainers.StopTimeout(0))
	t.Cleanup(func() {
		if c == nil || !t.Failed() {
			return
		}
		if logs, err := c.Logs(context.Background()); err == nil {
			text, _ := io.ReadAll(logs) // A part is better than none.
			t.Logf("log of %s:\n%s", image, text)
		}
	})
	check(t, err)
	return c
}

// execute runs a command in a container, and wants it to succeed and print want.
func execute(t *testing.T, c testcontainers.Container, want string, command ...string) error {
	status, output, err := c.Exec(t.Context(), command, exec.Multiplexed())
	if err != nil {
		return err
	}
	text, err := io.ReadAll(output)
	if err == nil && (status != 0 || !strings.Contains(string(text), want)) {
		err = fmt.Errorf("%q: status %d, want %q in:\n%s", command, status, want, text)
	}
	return err
}

// connect returns once it has a session.
func connect(t *testing.T, addr string) *zk.Conn {
	conn, _, err := zk.Connect([]string{addr}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	t.Cleanup(conn.Close)
	await(t, "a session at "+addr, func() error {
		_, err := conn.Sync("/")
		return err
	})
	return conn
}
