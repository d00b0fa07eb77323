package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const groupedText = `server.1=a:2888:3888:participant;0.0.0.0:2181
server.2=b:2888:3888:participant
server.10=[0:0:0:0:0:0:0:1]:2888:3888:participant
group.1=1:2
group.7=10
weight.1=3
weight.2=0
weight.10=1
version=200000005`

func TestMembershipTextIsReadAsItIsWritten(t *testing.T) {
	m, err := ensemble.ParseMembership(groupedText)
	if err != nil || m.Text() != groupedText {
		t.Errorf("got %v:\n%s", err, m.Text())
	}
}

func TestDynamicFilesGiveBackWhatWasStored(t *testing.T) {
	const original = "# Ours.\ndataDir=/data\ninitLimit=10\nsyncLimit=5\nclientPort=2181\npeerType=participant\n" +
		"reconfigEnabled=true\nserver.1=a:1:2\nserver.2=b:1:2\nbucket.url=s3://bucket/é=x\n"
	file := filepath.Join(t.TempDir(), "zoo.cfg")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	read := func(path string) string {
		t.Helper()
		text, err := os.ReadFile(path)
		must(err)
		return string(text)
	}
	must(os.WriteFile(file, []byte(original), 0o600))
	active, err := ensemble.ParseMembership(groupedText)
	must(err)

	for _, next := range []ensemble.Membership{{Members: active.Members, Version: active.Version + 1}, {}} {
		must(WriteDynamic(vfs.OS, file, 1, active, next, slog.New(slog.DiscardHandler)))
		settings, err := readProperties(file)
		must(err)
		cfg, _, err := Parse(FromMap("merged", Merge(settings)))
		must(err)
		pending, err := ReadPending(vfs.OS, file)
		must(err)
		if got := cfg.Ensemble.Membership().Text(); got != groupedText || !cmp.Equal(pending, next) || cfg.Bucket.Prefix != "é=x" {
			t.Errorf("got members\n%s\npending %+v, and prefix %q", got, pending, cfg.Bucket.Prefix)
		}
	}
	info, err := os.Stat(file)
	must(err)
	rewritten := read(file)
	if !strings.HasSuffix(rewritten, "\ndynamicConfigFile="+file+".dynamic.200000005\n") || strings.Contains(rewritten, "clientPort") ||
		read(file+".bak") != original || info.Mode().Perm() != 0o600 {
		t.Errorf("zoo.cfg has mode %v, and is now\n%s", info.Mode(), rewritten)
	}
}
