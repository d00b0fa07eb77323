package server_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestClientsTextForgesNoLineAndSteersNoTerminal(t *testing.T) {
	t.Parallel()
	// The first is a valid name for a znode. The others get in as watches, users and refused paths.
	hostile := []string{"forged 1 \"}\u202e\u2028", "\nforged\t1\n", "\rforged", "\x1b[2J\u009b2J\x7f", "\x9b2J"}
	auditFile := filepath.Join(t.TempDir(), "audit")
	extra := withAdmin(settings{"audit.enable": "true", "audit.file": auditFile, "enforceQuota": "true"})
	prometheus := withPrometheus(t, extra)
	m := newMachine(t, extra).start()

	s, name := m.dial(), "/"+hostile[0]
	s.do(create(name, hostile[1]))
	s.do(createAs(proto.Ephemeral, name+"/ephemeral"))
	s.do(create("/zookeeper/quota"+name, ""))
	s.do(create("/zookeeper/quota"+name+"/zookeeper_limits", "count=-1,bytes=-1=;countHardLimit=1"))
	s.do(create("/zookeeper/quota"+name+"/zookeeper_stats", "count=0,bytes=0"))
	s.expect(proto.QuotaExceeded, create(name+"/more", ""))
	for _, text := range hostile {
		s.do(proveDigest(text))
		s.do(watchTree(text))
		s.do(watchTree("/" + text))
		s.expect(proto.BadArguments, create(text, text))
		s.do(proto.Request{Op: proto.OpSetACL, Path: name, Version: -1, ACL: []acl.Entry{
			acl.Anyone(acl.All), {Perms: acl.Read, Scheme: "digest", ID: text + ":hash"},
		}})
		m.dial().expect(proto.AuthFailed, proto.Request{Op: proto.OpAuth, Path: text})
	}

	audit, err := os.ReadFile(auditFile)
	if err != nil {
		t.Fatal(err)
	}
	outputs := map[string]string{"the log": m.log.String(), "the audit file": string(audit)}
	for _, word := range []string{"dump", "wchc", "wchp", "mntr"} {
		outputs[word] = m.word(word)
	}
	for _, command := range []string{"dump", "watches", "watches_by_path", "monitor"} {
		outputs["/commands/"+command] = string(m.ask(command, nil).body)
	}
	forgedLine := regexp.MustCompile(`(?m)^\s*(zk_)?forged\s`)
	steers := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	for source, output := range outputs {
		if !strings.Contains(output, "forged") {
			t.Errorf("%s does not show the client's text: %q", source, output)
		}
		if forgedLine.MatchString(output) || strings.ContainsFunc(output, steers) || !utf8.ValidString(output) {
			t.Errorf("%s lets the client's text through: %q", source, output)
		}
	}
	scrape(t, prometheus).expect(t, series{`quota_exceeded_error_per_namespace{key="forged 1 \"}\u202e\u2028"}`: 1})
}
