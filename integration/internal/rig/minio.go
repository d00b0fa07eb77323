package rig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// The keys of every [MinIO].
const (
	MinIOAccessKey = "paddock"
	MinIOSecretKey = "paddock-secret"
)

// MinIO is a single-node MinIO server.
type MinIO struct{ *S3 }

// StartMinIO starts a server that speaks plain HTTP, and waits until it is ready.
func StartMinIO(t testing.TB) *MinIO {
	t.Helper()
	return startMinIO(t, t.TempDir(), false)
}

// StartMinIOIn is [StartMinIO] on a folder that outlasts the test, and may hold an earlier server's buckets.
func StartMinIOIn(t testing.TB, data string) *MinIO {
	t.Helper()
	return startMinIO(t, data, false)
}

// StartMinIOTLS starts a server that speaks HTTPS, and waits until it is ready.
func StartMinIOTLS(t testing.TB) *MinIO {
	t.Helper()
	return startMinIO(t, t.TempDir(), true)
}

// MinIOKMSKey names the one key of [StartMinIOKMS].
const MinIOKMSKey = "static-key"

// StartMinIOKMS is [StartMinIOTLS] with a static key for server-side encryption.
func StartMinIOKMS(t testing.TB) *MinIO {
	t.Helper()
	return startMinIO(t, t.TempDir(), true, "MINIO_KMS_SECRET_KEY="+MinIOKMSKey+":"+base64.StdEncoding.EncodeToString([]byte("thirty-two bytes for a test only")))
}

func startMinIO(t testing.TB, data string, secure bool, env ...string) *MinIO {
	t.Helper()
	address, certs := testkit.ReserveAddress(t), t.TempDir()
	m := &MinIO{&S3{Endpoint: "http://" + address, transport: &http.Transport{DisableKeepAlives: true}}}
	if secure {
		ca := testkit.NewCA(t, "MinIO's CA")
		cert := ca.Issue("MinIO", "127.0.0.1")
		m.Endpoint, m.CAFile, m.transport.TLSClientConfig = "https://"+address, ca.TrustStore(), ca.ClientConfig()
		for name, text := range map[string][]byte{"public.crt": cert.PEM(), "private.key": cert.KeyPEM()} {
			if err := os.WriteFile(filepath.Join(certs, name), text, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	m.connect(t, MinIOAccessKey)

	cmd := exec.Command(Tool(t, "minio"), "server", data, "--quiet", "--address", address, "--certs-dir", certs)
	cmd.Env = []string{
		"HOME=" + t.TempDir(), "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		"MINIO_ROOT_USER=" + MinIOAccessKey, "MINIO_ROOT_PASSWORD=" + MinIOSecretKey,
	}
	cmd.Env = append(cmd.Env, env...)
	m.Process = Start(t, cmd)
	m.Await("MinIO to be ready", m.ready)
	return m
}

// Restricted returns the contents of a credentials file for a user who has only
// the given IAM policy. The server must speak plain HTTP.
func (m *MinIO) Restricted(t testing.TB, policy string) string {
	t.Helper()
	role, err := credentials.NewSTSAssumeRole(m.Endpoint, credentials.STSAssumeRoleOptions{
		AccessKey: MinIOAccessKey, SecretKey: MinIOSecretKey, Policy: policy,
	})
	if err != nil {
		t.Fatal(err)
	}
	keys, err := role.GetWithContext(&credentials.CredContext{Client: &http.Client{Transport: m.transport}})
	if err != nil {
		t.Fatalf("assume a role: %v", err)
	}
	return fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

// Freeze stops the server where it stands: connections open, but nothing answers.
func (m *MinIO) Freeze() {
	m.t.Helper()
	m.Signal(syscall.SIGSTOP)
	m.Await("MinIO to freeze", func() error {
		if m.ready() == nil {
			return errors.New("it still answers")
		}
		return nil
	})
}

// Thaw lets a frozen server go on.
func (m *MinIO) Thaw() {
	m.t.Helper()
	m.Signal(syscall.SIGCONT)
	m.Await("MinIO to thaw", m.ready)
}

func (m *MinIO) ready() error {
	client := http.Client{Transport: m.transport, Timeout: 500 * time.Millisecond}
	response, err := client.Get(m.Endpoint + "/minio/health/cluster")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
