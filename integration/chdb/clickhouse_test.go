//go:build interop

package chdb

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

var long = flag.Bool("long", false, "try every combination of handshakes, five rolling restarts, and a move from Apache")

// Each process needs its own sessions_path, or they end each other's sessions.
const configFormat = `<clickhouse>
	<zookeeper>%[2]s<sessions_path>/sessions/%[1]s</sessions_path></zookeeper>
	<macros><replica>%[1]s</replica></macros>
	<keeper_map_path_prefix>/maps</keeper_map_path_prefix>
	<s3><use_environment_credentials>false</use_environment_credentials><region>us-east-1</region></s3>
	%[3]s
</clickhouse>`

// clickHouse is a process that runs one query at a time.
type clickHouse struct {
	*rig.Process
	name             string
	queries, answers *os.File
	decoder          *json.Decoder
	t                *testing.T
}

// options are the XML that goes into each <node>, into <zookeeper>, and beside it.
type options struct{ node, zookeeper, top string }

func startClickHouse(t *testing.T, name string, addrs []string, o options) *clickHouse {
	t.Helper()
	dir, modules := t.TempDir(), filepath.Join(rig.Root(t), ".tools", "chdb", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		t.Fatalf("%v: run make tools", err)
	}
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		o.zookeeper += fmt.Sprintf("<node><host>%s</host><port>%s</port>%s</node>", host, port, o.node)
	}
	check(t, os.WriteFile(filepath.Join(dir, "config.xml"), fmt.Appendf(nil, configFormat, name, o.zookeeper, o.top), 0o600))
	script, err := filepath.Abs("testdata/clickhouse.js")
	check(t, err)
	stdin, queries, err := os.Pipe()
	check(t, err)
	answers, stdout, err := os.Pipe()
	check(t, err)
	defer stdin.Close()
	defer stdout.Close()
	t.Cleanup(func() { queries.Close(); answers.Close() })
	cmd := exec.Command(rig.Tool(t, "node"), script)
	cmd.Dir, cmd.Stdin, cmd.Stdout = dir, stdin, stdout
	cmd.Env = []string{"NODE_PATH=" + modules, "HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"} // It has no proxy, and none of the user's keys.
	c := &clickHouse{rig.Start(t, cmd), name, queries, answers, json.NewDecoder(answers), t}
	c.query("SET insert_keeper_max_retries = 0")
	return c
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// errQuery marks an error of ClickHouse's, after which it takes more queries.
var errQuery = errors.New("the query failed")

// try returns the result's values, row by row.
func (c *clickHouse) try(format string, args ...any) ([]string, error) {
	sql := fmt.Sprintf(format, args...)
	var answer struct{ Result, Error string }
	err := errors.Join(c.answers.SetDeadline(time.Now().Add(testkit.Patience)), json.NewEncoder(c.queries).Encode(sql))
	if err == nil {
		err = c.decoder.Decode(&answer)
	}
	if answer.Error != "" {
		err = fmt.Errorf("%w: %s", errQuery, answer.Error)
	}
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", sql, c.name, err)
	}
	return strings.Fields(answer.Result), nil
}

func (c *clickHouse) query(format string, args ...any) []string {
	c.t.Helper()
	values, err := c.try(format, args...)
	check(c.t, err)
	return values
}

func (c *clickHouse) expect(want, format string, args ...any) {
	c.t.Helper()
	if got := strings.Join(c.query(format, args...), " "); got != want {
		c.t.Errorf("%s on %s gave %q, want %q", fmt.Sprintf(format, args...), c.name, got, want)
	}
}

// counts are the whole numbers of mntr, without "zk_".
type counts map[string]int

// add adds a server's, times factor.
func (c counts) add(t *testing.T, s *rig.Server, factor int) counts {
	t.Helper()
	answer, err := client.FourLetterWord(s.Addr, "mntr")
	check(t, err)
	for line := range strings.Lines(answer) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if n, err := strconv.Atoi(value); err == nil {
			c[strings.TrimPrefix(name, "zk_")] += factor * n
		}
	}
	return c
}

// end lets the process close its session.
func (c *clickHouse) end() {
	c.t.Helper()
	c.queries.Close()
	check(c.t, c.Wait())
}
