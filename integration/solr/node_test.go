//go:build interop

package solr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestMain(m *testing.M) { rig.RunWithLightJVMs(m) }

// node is one Solr server. It keeps its ports and its cores from one start to the next.
type node struct {
	*rig.Process
	t               *testing.T
	home, zookeeper string
	port, stopPort  int
}

func newNode(t *testing.T, e *rig.Ensemble) *node {
	return &node{
		t: t, home: t.TempDir(), zookeeper: strings.Join(e.Addrs(), ",") + "/solr",
		port: testkit.ReservePort(t), stopPort: testkit.ReservePort(t),
	}
}

// launch runs Solr's own script, which in the foreground becomes the JVM.
func (n *node) launch() {
	prefix := filepath.Join(rig.Root(n.t), ".tools", "solr")
	cmd := exec.Command(filepath.Join(prefix, "bin", "solr"), "start", "--foreground", "--force",
		"--port", strconv.Itoa(n.port), "--zk-host", n.zookeeper, "--memory", "300m", "--solr-home", n.home)
	cmd.Env = append(cmd.Environ(),
		"SOLR_JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"), "GC_TUNE=-XX:+UseSerialGC", "SOLR_LOG_LEVEL=WARN",
		"SOLR_JETTY_HOST=127.0.0.1", "SOLR_HOST=127.0.0.1", "STOP_PORT="+strconv.Itoa(n.stopPort), "ZK_CREATE_CHROOT=true",
		"SOLR_LOGS_DIR="+filepath.Join(n.home, "logs"), "SOLR_PID_DIR="+n.home, "TMPDIR="+n.t.TempDir())
	n.Process = rig.Start(n.t, cmd)
}

// answer has the fields that the tests read, from all of Solr's handlers.
type answer struct {
	Error    *struct{ Msg string }
	Failure  map[string]any
	ZkStatus struct {
		Status  string
		Errors  []string
		Details []struct {
			Version string `json:"zk_version"`
		}
	}
	ConfigSets []string
	Cluster    struct {
		Aliases     map[string]string
		Collections map[string]struct{ Health string }
	}
	Response struct{ Docs []struct{ ID string } }
}

var client = http.Client{Timeout: testkit.Patience}

// call posts body, if there is one, to a path below /solr.
func (n *node) call(path, contentType string, body []byte) (a answer, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, "http://"+testkit.LoopbackAddress(n.port)+"/solr/"+path, bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	switch err := json.NewDecoder(response.Body).Decode(&a); {
	case a.Error != nil:
		return a, errors.New(a.Error.Msg)
	case response.StatusCode != http.StatusOK:
		return a, errors.New(response.Status)
	case len(a.Failure) > 0:
		return a, fmt.Errorf("some nodes failed: %v", a.Failure)
	default:
		return a, err
	}
}

func (n *node) must(path string) answer {
	n.t.Helper()
	a, err := n.call(path, "", nil)
	if err != nil {
		n.t.Fatalf("%s: %v", path, err)
	}
	return a
}

// await asks for path until check accepts the answer.
func (n *node) await(path string, check func(answer) error) {
	n.t.Helper()
	n.Await(path, func() error {
		a, err := n.call(path, "", nil)
		if err != nil {
			return err
		}
		return check(a)
	})
}

func (n *node) stop() {
	n.Signal(syscall.SIGTERM)
	_ = n.Wait() // A JVM's status is then 143.
}
