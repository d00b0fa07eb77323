package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of every [MinIO].
const (
	MinIOAccessKey = "paddock"
	MinIOSecretKey = "paddock-secret"
)

// MinIO is a single-node MinIO server.
type MinIO struct {
	*Process
	// Endpoint is its URL, such as http://127.0.0.1:23000.
	Endpoint string
	// CAFile holds its self-signed certificate. It is empty without TLS.
	CAFile string
	// Client looks at or tampers with buckets behind Paddock's back.
	Client *minio.Client

	transport *http.Transport
}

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

func startMinIO(t testing.TB, secure bool) *MinIO {
	t.Helper()
	address, data, certs := Address(t), t.TempDir(), t.TempDir()
	m := &MinIO{Endpoint: "http://" + address, transport: &http.Transport{DisableKeepAlives: true}}
	var err error
	if secure {
		m.Endpoint, m.CAFile = "https://"+address, filepath.Join(certs, "public.crt")
		if m.transport.TLSClientConfig, err = selfSign(m.CAFile, filepath.Join(certs, "private.key")); err != nil {
			t.Fatal(err)
		}
	}
	m.Client, err = minio.New(address, &minio.Options{
		Creds:  credentials.NewStaticV4(MinIOAccessKey, MinIOSecretKey, ""),
		Secure: secure, Region: "us-east-1", Transport: m.transport,
	})
	if err != nil {
		t.Fatal(err)
	}

	cmd := exec.Command(Tool(t, "minio"), "server", data, "--quiet", "--address", address, "--certs-dir", certs)
	cmd.Env = []string{
		"HOME=" + t.TempDir(), "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		"MINIO_ROOT_USER=" + MinIOAccessKey, "MINIO_ROOT_PASSWORD=" + MinIOSecretKey,
	}
	m.Process = Start(t, cmd)
	m.Await("MinIO to be ready", m.ready)
	return m
}

// Env returns the variables that give a child access to this server, and that
// hide the user's own AWS settings. Append them to the child's environment.
func (m *MinIO) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + MinIOAccessKey,
		"AWS_SECRET_ACCESS_KEY=" + MinIOSecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CA_BUNDLE=" + m.CAFile,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=", "AWS_DEFAULT_REGION=",
	}
}

// NewBucket makes an empty bucket and returns its name.
func (m *MinIO) NewBucket(t testing.TB) string {
	t.Helper()
	name := "bucket-" + strings.ToLower(rand.Text())
	if err := m.Client.MakeBucket(t.Context(), name, minio.MakeBucketOptions{}); err != nil {
		t.Fatalf("make a bucket: %v", err)
	}
	return name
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
