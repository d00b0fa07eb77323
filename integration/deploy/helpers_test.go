//go:build deploy

package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns all that a command printed, and fails the test if it fails.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("found no %q in:\n%s", part, got)
		}
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// The znode that must outlive whatever a test does.
const keptPath, keptData = "/kept", "through it all"

func create(dialer client.Dialer, addr string) error {
	_, err := ask(dialer, addr, proto.Request{Op: proto.OpCreate, Path: keptPath, Data: []byte(keptData), ACL: []acl.Entry{acl.Anyone(acl.All)}})
	return err
}

func find(dialer client.Dialer, addr string) error {
	reply, err := ask(dialer, addr, proto.Request{Op: proto.OpGetData, Path: keptPath})
	if err == nil && string(reply.Data) != keptData {
		err = fmt.Errorf("%s holds %q", keptPath, reply.Data)
	}
	return err
}

func ask(dialer client.Dialer, addr string, req proto.Request) (client.Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	conn, err := dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: 40_000})
	if err != nil {
		return client.Reply{}, err
	}
	defer conn.Close()
	reply, err := conn.Do(req)
	if err == nil && reply.Code != proto.OK {
		err = fmt.Errorf("%s: %v", req.Path, reply.Code)
	}
	return reply, err
}
