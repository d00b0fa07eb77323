package rig

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// StartSeaweedFS starts a master, a volume server, a filer and an S3 gateway in
// one process, and waits until they store an object.
func StartSeaweedFS(t testing.TB) *S3 {
	t.Helper()
	dir, port := t.TempDir(), testkit.ReservePort(t)
	users := filepath.Join(dir, "users.json")
	// Paddock is no administrator, since a write of theirs creates a missing bucket.
	identities := fmt.Sprintf(`{"identities": [
		{"name": "admin", "actions": ["Admin"], "credentials": [{"accessKey": "admin", "secretKey": %[2]q}]},
		{"name": "paddock", "actions": ["Read", "Write", "List"], "credentials": [{"accessKey": %[1]q, "secretKey": %[2]q}]}
	]}`, MinIOAccessKey, MinIOSecretKey)
	if err := os.WriteFile(users, []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(Tool(t, "weed"), "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none",
		"-volume.max=1000", "-master.volumeSizeLimitMB=64", // Each bucket takes volumes of its own.
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
		"-s3", "-s3.config="+users, "-s3.port.iceberg=0", fmt.Sprint("-s3.port=", port))
	for _, part := range []string{"master", "volume", "filer"} {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s.port=%d", part, testkit.ReservePort(t)))
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		grpc := testkit.ReservePort(t)
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s.port.grpc=%d", part, grpc))
		// No flag moves these, and a kill leaves them behind.
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpc)) })
	}
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}

	s := &S3{Process: Start(t, cmd), Endpoint: "http://" + testkit.LoopbackAddress(port), transport: &http.Transport{DisableKeepAlives: true}}
	s.connect(t, "admin")
	// The first bucket gets a volume at once, and any other only some 15 s after the start.
	for _, bucket := range []string{"first", "second"} {
		s.Await("SeaweedFS to make a bucket", func() error { return s.Client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) })
		s.Await("SeaweedFS to store an object", func() error {
			_, err := s.Client.PutObject(t.Context(), bucket, "key", strings.NewReader("x"), 1, minio.PutObjectOptions{})
			return err
		})
	}
	return s
}
