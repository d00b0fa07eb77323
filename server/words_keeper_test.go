package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/snapshot"
)

// table parses an answer as ClickHouse's tools do: each line is a name, a tab and a value.
func (m *machine) table(word string) map[string]string {
	m.t.Helper()
	all := map[string]string{}
	for line := range strings.Lines(m.word(word + "\n")) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 2 {
			m.t.Fatalf("%s has the line %q", word, line)
		}
		all[fields[0]] = fields[1]
	}
	return all
}

// snapshotByWords expects a snapshot that ends with a zxid.
func (m *machine) snapshotByWords(zxid int64) {
	m.t.Helper()
	var index string
	testkit.Await(m.t, "a turn", func() error { // A server serves, and a file shows, a moment before the work on it ends.
		if index = m.word("csnp"); strings.Contains(index, "try again after") {
			return errors.New(index)
		}
		return nil
	})
	if index != strconv.FormatInt(zxid, 10) {
		m.t.Fatalf("csnp gave %q, want %d", index, zxid)
	}
	testkit.Await(m.t, "the snapshot in lgif", func() error {
		if got := m.table("lgif")["last_snapshot_idx"]; got != index {
			return fmt.Errorf("it has %s, want %s", got, index)
		}
		return nil
	})
	if _, err := os.Stat(filepath.Join(m.config.DataDir, "version-2", fmt.Sprintf("snapshot.%x", zxid))); err != nil {
		m.t.Error(err)
	}
}

func TestKeepersWordsDescribeEveryMember(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	sessions := []session{leader.dial(), a.dial(), b.dial()}
	last := sessions[0].do(create("/a", "")).Zxid
	for i, member := range []*peer{leader, a, b} {
		sessions[i].do(proto.Request{Op: proto.OpSync, Path: "/"})
		member.snapshotByWords(last)
		info := member.table("lgif")
		for name, want := range map[string]int64{
			"first_log_idx": last>>32<<32 + 1, "first_log_term": last >> 32, "last_log_idx": last, "last_log_term": last >> 32,
			"last_committed_log_idx": last, "leader_committed_log_idx": last, "target_committed_log_idx": last,
		} {
			if info[name] != strconv.FormatInt(want, 10) {
				t.Errorf("lgif gives %q for %s, want %d", info[name], name, want)
			}
		}
	}
	if figures := leader.table("mntr"); figures["zk_server_state"] != "leader" || figures["zk_followers"] != "2" {
		t.Errorf("ClickHouse's operator would read %q with %q followers", figures["zk_server_state"], figures["zk_followers"])
	}
}

func TestOnlyCsnpOfKeepersWordsNeedsTheWhitelist(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"4lw.commands.whitelist": "ruok"}).start()
	if got := m.word("apiv"); got != "2" {
		t.Errorf("apiv gave %q", got)
	}
	if got := m.table("lgif")["last_log_idx"]; got != "0" {
		t.Errorf("lgif gives %q as the last zxid of a new server", got)
	}
	flags := m.table("ftfl")
	if len(flags) != 15 || flags["filtered_list"] != "1" || flags["remove_recursive"] != "1" || flags["create_ttl"] != "0" {
		t.Errorf("ftfl gave %v", flags)
	}
	if got := m.word("csnp"); !strings.Contains(got, "not in the whitelist") {
		t.Errorf("csnp gave %q", got)
	}
}

func TestCsnpIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	for cause, extra := range map[string]settings{
		"admin.snapshot.enabled=true": {"admin.snapshot.enabled": "false"},
		"requires a login":            {"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"},
	} {
		if got := newMachine(t, extra).start().word("csnp"); !strings.Contains(got, cause) {
			t.Errorf("got %q, want %q", got, cause)
		}
	}
	m := newMachine(t, nil).start()
	s := m.dial()
	last := s.do(create("/a", "")).Zxid
	m.snapshotByWords(last)
	m.snapshotByWords(last) // It is no new one.
	s.do(create("/b", ""))
	if got := m.word("csnp"); !strings.HasPrefix(got, "Failed to schedule snapshot creation task. The last one was too recent") {
		t.Errorf("a second snapshot within five minutes got %q", got)
	}
}

func TestCsnpDoesNotFillTheDisk(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"admin.rateLimiterIntervalInMS": "0"}).start()
	s := m.dial()
	for i := range 8 {
		m.snapshotByWords(s.do(create(fmt.Sprint("/", i), "")).Zxid)
	}
	testkit.Await(t, "a purge", func() error {
		if files, err := snapshot.List(os.DirFS(filepath.Join(m.config.DataDir, "version-2"))); len(files) != 3 {
			return errors.Join(fmt.Errorf("there are %d snapshots", len(files)), err)
		}
		return nil
	})
	want := s.tree()
	m.stop()
	if got := m.start().dial().tree(); len(got) != len(want) {
		t.Errorf("a restart has %d znodes of %d", len(got), len(want))
	}
}

func TestCsnpDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, settings{"admin.rateLimiterIntervalInMS": "0"})
	s := m.dial()
	s.do(create("/a", ""))
	release := tap.holdSync(s, create("/b", "")) // The stop waits for this write.
	server.BeginStop(m.Server)
	if got := m.word("csnp"); !strings.Contains(got, "is stopping") {
		t.Errorf("csnp gave %q", got)
	}
	release()
	testkit.AwaitReturn(t, "the stop", m.stop)
}
