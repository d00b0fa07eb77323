package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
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
	return startMinIO(t, false)
}

// StartMinIOTLS starts a server that speaks HTTPS, and waits until it is ready.
func StartMinIOTLS(t testing.TB) *MinIO {
	t.Helper()
	return startMinIO(t, true)
}

// MinIOKMSKey names the one key of [StartMinIOKMS].
const MinIOKMSKey = "static-key"

// StartMinIOKMS is [StartMinIOTLS] with a static key for server-side encryption.
func StartMinIOKMS(t testing.TB) *MinIO {
	t.Helper()
	return startMinIO(t, true, "MINIO_KMS_SECRET_KEY="+MinIOKMSKey+":"+base64.StdEncoding.EncodeToString([]byte("thirty-two bytes for a test only")))
}

func startMinIO(t testing.TB, secure bool, env ...string) *MinIO {
	t.Helper()
	address, data, certs := Address(t), t.TempDir(), t.TempDir()
	m := &MinIO{&S3{Endpoint: "http://" + address, transport: &http.Transport{DisableKeepAlives: true}}}
	if secure {
		var err error
		m.Endpoint, m.CAFile = "https://"+address, filepath.Join(certs, "public.crt")
		if m.transport.TLSClientConfig, err = selfSign(m.CAFile, filepath.Join(certs, "private.key")); err != nil {
			t.Fatal(err)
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

// selfSign writes a certificate for 127.0.0.1 and its key, and returns a client's trust in it.
func selfSign(certFile, keyFile string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "MinIO"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots}, errors.Join(
		os.WriteFile(certFile, certPEM, 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
	)
}
