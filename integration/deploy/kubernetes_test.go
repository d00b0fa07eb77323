//go:build deploy

package deploy

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

type object = map[string]any

// kubernetes is a real control plane: etcd, the API server, the controllers and the scheduler. It has no kubelet.
type kubernetes struct {
	url, kubeconfig, token string
	client                 *http.Client
}

const (
	adminToken, controllerToken = "admin", "controller"

	tokens = adminToken + ",admin,1,system:masters\n" + controllerToken + ",system:serviceaccount:kube-system:statefulset-controller,2\n"
)

const kubeconfigFormat = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
	"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
	"users": [{"name": "test", "user": {"token": %q}}],
	"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`

func startKubernetes(t *testing.T) *kubernetes {
	dir, port, ca := t.TempDir(), testkit.ReservePort(t), testkit.NewCA(t, "kubernetes")
	cert := ca.Issue("apiserver", "127.0.0.1")
	keyFile, certFile := writeFile(t, dir, "key", string(cert.KeyPEM())), writeFile(t, dir, "cert", string(cert.PEM()))
	k := &kubernetes{url: fmt.Sprint("https://127.0.0.1:", port), token: adminToken}
	k.kubeconfig = writeFile(t, dir, "kubeconfig", fmt.Sprintf(kubeconfigFormat, k.url, ca.TrustStore(), adminToken))
	check(t, os.Chmod(k.kubeconfig, 0o600))
	k.client = &http.Client{Timeout: testkit.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.ClientConfig().RootCAs}}}

	etcd, etcdData := "http://"+testkit.ReserveAddress(t), "/run/etcd" // In memory.
	t.Cleanup(func() { check(t, os.RemoveAll(etcdData)) })
	rig.Start(t, exec.Command(rig.Tool(t, "etcd"), "--data-dir", etcdData, "--heartbeat-interval=10", "--election-timeout=100",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+testkit.ReserveAddress(t)))
	server := rig.Start(t, exec.Command(rig.Tool(t, "kube-apiserver"), "--etcd-servers", etcd,
		"--bind-address=127.0.0.1", "--secure-port", fmt.Sprint(port), "--advertise-address", gateway,
		"--tls-cert-file", certFile, "--tls-private-key-file", keyFile, "--service-cluster-ip-range=10.96.0.0/24",
		"--token-auth-file", writeFile(t, dir, "tokens", tokens),
		"--service-account-issuer=test", "--service-account-key-file", certFile, "--service-account-signing-key-file", keyFile))
	server.Await("the API server", func() error { return k.call("GET", "/readyz", nil, nil) })
	rig.Start(t, exec.Command(rig.Tool(t, "kube-controller-manager"), "--kubeconfig", k.kubeconfig,
		"--secure-port=0", "--leader-elect=false", "--use-service-account-credentials", "--kube-api-qps=200",
		"--controllers=statefulset,deployment,replicaset,job,disruption,garbagecollector,pvc-protection,nodelifecycle,taint-eviction-controller,podgc",
		"--node-startup-grace-period=1h")) // No Node sends a heartbeat.
	rig.Start(t, exec.Command(rig.Tool(t, "kube-scheduler"), "--kubeconfig", k.kubeconfig, "--secure-port=0", "--leader-elect=false"))
	return k
}

// call sends in, unless it is nil, and decodes the answer into out, unless that is.
func (k *kubernetes) call(method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	req, err := http.NewRequest(method, k.url+path, &body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+k.token)
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}

// pod holds the fields that a node acts on.
type pod struct {
	Metadata struct {
		Name, UID, DeletionTimestamp string
		Labels                       map[string]string
	}
	Spec struct {
		NodeName, Hostname, Subdomain, RestartPolicy string

		SecurityContext struct{ RunAsUser, RunAsGroup, FSGroup int }
		Containers      []struct {
			Image   string
			Command []string
			Env     []struct {
				Name, Value string
				ValueFrom   struct {
					FieldRef     struct{ FieldPath string }
					SecretKeyRef struct{ Name, Key string }
				}
			}
			EnvFrom                       []struct{ SecretRef, ConfigMapRef struct{ Name string } }
			Ports                         []namedPort
			ReadinessProbe, LivenessProbe struct{ HTTPGet endpoint }
			VolumeMounts                  []struct{ Name, MountPath string }
		}
		Volumes []volume
	}
	Status struct{ Conditions []struct{ Reason string } }
}

type volume struct {
	Name                  string
	Secret                struct{ SecretName string }
	PersistentVolumeClaim struct{ ClaimName string }
}

type namedPort struct {
	Name          string
	ContainerPort int
}

// endpoint is a path on the port of that name.
type endpoint struct{ Path, Port string }
