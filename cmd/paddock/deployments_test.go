package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// site moves a deployment to free ports on loopback, and keeps the rest of its deployment.
type site struct {
	t     *testing.T
	ports map[string]int
	ca    *testkit.Cert
}

var (
	serverLine = regexp.MustCompile(`(?m)^(server\.(\d+) ?= ?)[^:]+:\d+:\d+(:\w+)?(;[\d.:]+)?`)
	clientLine = regexp.MustCompile(`(?m)^( *(clientPort|secureClientPort)(=|: ))\d+`)
)

func (s *site) port(use, id string) string {
	if s.ports[use+id] == 0 {
		s.ports[use+id] = testkit.ReservePort(s.t)
	}
	return strconv.Itoa(s.ports[use+id])
}

func (s *site) move(text, id string) string {
	text = serverLine.ReplaceAllStringFunc(text, func(line string) string {
		m := serverLine.FindStringSubmatch(line)
		if m[4] != "" {
			m[4] = ";127.0.0.1:" + s.port("clientPort", m[2])
		}
		return m[1] + "127.0.0.1:" + s.port("quorum", m[2]) + ":" + s.port("election", m[2]) + m[3] + m[4]
	})
	text = clientLine.ReplaceAllStringFunc(text, func(line string) string {
		m := clientLine.FindStringSubmatch(line)
		return m[1] + s.port(m[2], id)
	})
	return strings.NewReplacer(
		"/srv/none/keyStore.p12", s.ca.Issue("zk", "127.0.0.1").KeyStore(), "/srv/none/trustStore.p12", s.ca.TrustStore(),
		"/srv/none", "data", "/tmp/none", "data", "quorumListenOnAllIPs=True", "quorumListenOnAllIPs=False",
	).Replace(text)
}

// start serves one of the deployments that internal/config reads, as member id.
func (s *site) start(deployment, id string) (*shell, *process) {
	sh := newShell(s.t)
	files, err := filepath.Glob("../../internal/config/testdata/deployments/" + deployment + ".cfg*")
	must(s.t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(s.t, err)
		sh.write(filepath.Base(file), s.move(string(text), id))
	}
	sh.env = []string{
		"ZOO_MY_ID=" + id, "JVMFLAGS=-Dzookeeper.admin.serverAddress=127.0.0.1 -Dzookeeper.admin.serverPort=0",
		"PADDOCK_METRICS_PROVIDER_HTTP_HOST=127.0.0.1", "PADDOCK_METRICS_PROVIDER_HTTP_PORT=0", "PADDOCK_PRE_ALLOC_SIZE=64",
	}
	for key, variable := range map[string]string{"clientPort": "PADDOCK_CLIENT_PORT_ADDRESS", "secureClientPort": "PADDOCK_SECURE_CLIENT_PORT_ADDRESS"} {
		if s.ports[key+id] != 0 {
			sh.env = append(sh.env, variable+"=127.0.0.1")
		}
	}
	return sh, sh.start("serve", deployment+".cfg")
}

func newSite(t *testing.T) *site { return &site{t, map[string]int{}, testkit.NewCA(t, "ca")} }

func TestCommonDeploymentsServe(t *testing.T) {
	for deployment, ids := range map[string]string{
		"official-image": "1", "kafka": "1", "nifi": "1", "java-properties": "1", "pravega": "2", "bookkeeper": "2",
		"bitnami": "1 2 3", "strimzi": "1 2 3", "ambari": "1 2 3", "ansible": "2 10 20", "by-hand": "1 2 3", "altinity": "1 2 3",
	} {
		t.Run(deployment, func(t *testing.T) {
			t.Parallel()
			site := newSite(t)
			var servers []*process
			for id := range strings.FieldsSeq(ids) {
				_, server := site.start(deployment, id)
				servers = append(servers, server)
			}
			for _, server := range servers {
				server.addr()
			}
			servers[0].create("/made")
			for _, server := range servers {
				server.do(proto.Request{Op: proto.OpExists, Path: "/made"})
			}
		})
	}
}

func TestDeploymentWithTLSAloneServes(t *testing.T) {
	site := newSite(t)
	sh, server := site.start("confluent", "1")
	server.awaitLog("msg=serving")
	self, err := os.Executable()
	sh.program = sh.path(scriptName)
	must(t, err, os.Symlink(self, sh.program))
	wantText(t, sh.succeeds("status", "./confluent.cfg"), "Client SSL: true.\nMode: standalone\n")
	server.stop(syscall.SIGTERM, 0)
}

func TestImagesVariablesFormAnEnsemble(t *testing.T) {
	site := newSite(t)
	lines := site.move("server.1=a:1:2;3\nserver.2=b:1:2;3\nserver.3=c:1:2;3", "")
	var servers []*process
	for _, id := range []string{"", "2", "3"} {
		sh := newShell(t)
		sh.env = []string{"ZOO_MY_ID=" + id, "ZOO_SERVERS=" + lines, "ZOO_DATA_DIR=data", "ZOO_DATA_LOG_DIR=log", "ZOO_4LW_COMMANDS_WHITELIST=conf"}
		servers = append(servers, sh.start("serve"))
	}
	for i, server := range servers {
		wantText(t, server.word("conf"), fmt.Sprintf("\nserverId=%d\ninitLimit=5\nsyncLimit=2\nelectionAlg=3\n", i+1))
	}
}
