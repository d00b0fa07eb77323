//go:build interop

package clickhouse

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestMain(m *testing.M) { rig.RunWithLightJVMs(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type clickHouse struct {
	*rig.Process
	t           *testing.T
	config, url string
}

func startClickHouse(t *testing.T, zookeeper ...*rig.Server) *clickHouse {
	var nodes []byte
	for _, server := range zookeeper {
		nodes = fmt.Appendf(nodes, "<node><host>127.0.0.1</host><port>%s</port></node>", server.Settings["clientPort"])
	}
	dir, port := t.TempDir(), strconv.Itoa(testkit.ReservePort(t))
	variables := map[string]string{
		"DIR": dir, "HTTP_PORT": port, "TCP_PORT": strconv.Itoa(testkit.ReservePort(t)), "REPLICATION_PORT": strconv.Itoa(testkit.ReservePort(t)),
		"ZOOKEEPER_NODES": string(nodes),
	}
	template, err := os.ReadFile("testdata/config.xml")
	check(t, err)
	c := &clickHouse{t: t, config: filepath.Join(dir, "config.xml"), url: "http://127.0.0.1:" + port}
	check(t, os.WriteFile(c.config, []byte(os.Expand(string(template), func(name string) string { return variables[name] })), 0o600))
	c.start()
	return c
}

func (c *clickHouse) start() {
	cmd := exec.Command(rig.Tool(c.t, "clickhouse-server"), "--config-file", c.config)
	cmd.Dir = filepath.Dir(c.config)
	c.Process = rig.Start(c.t, cmd)
	c.await("SELECT 1", "1")
}

// restart stops the server cleanly. A kill could leave half a fetch, which blocks that part's next.
func (c *clickHouse) restart() {
	http.DefaultClient.CloseIdleConnections() // The server would wait for them.
	c.Signal(syscall.SIGTERM)
	check(c.t, c.Wait())
	c.start()
	c.await("SELECT is_readonly FROM system.replicas", "0")
}

func (c *clickHouse) query(sql string) (string, error) {
	response, err := http.Post(c.url, "text/plain", strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(body)))
	}
	return strings.TrimSpace(string(body)), err
}

func (c *clickHouse) must(sql string) string {
	c.t.Helper()
	answer, err := c.query(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return answer
}

func (c *clickHouse) await(sql, want string) {
	c.t.Helper()
	c.Await(sql, func() error {
		got, err := c.query(sql)
		if err == nil && got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

// errorCause is the part of ClickHouse's message that is the same for every row.
var errorCause = regexp.MustCompile(`^Code: \d+, e\.displayText\(\) = [^,.(]*`)

// startInserts adds rows one by one, with numbers from first on.
func (c *clickHouse) startInserts(first int) *rig.Feed {
	return rig.StartFeed(c.t, func(n int) (string, error) {
		row := strconv.Itoa(first + n)
		_, err := c.query("INSERT INTO events VALUES (" + row + ")")
		if err != nil {
			err = errors.New(cmp.Or(errorCause.FindString(err.Error()), err.Error()))
		}
		return row, err
	})
}

func (c *clickHouse) rows() []string {
	c.t.Helper()
	return strings.Fields(c.must("SELECT n FROM events ORDER BY n"))
}
