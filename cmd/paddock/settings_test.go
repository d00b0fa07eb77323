package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDefaultAddressIsLoopback2181(t *testing.T) {
	t.Setenv("JVMFLAGS", "")
	t.Setenv("SERVER_JVMFLAGS", "")
	cfg, err := new(sources).load(slog.New(slog.DiscardHandler))
	if err != nil || cfg.Network.Address != "127.0.0.1" || cfg.Network.Port != 2181 {
		t.Errorf("got %+v, %v", cfg.Network, err)
	}
}

// Each source gives one setting that stands, and one that the next source overrides.
func TestLaterSourceWins(t *testing.T) {
	sh := newShell(t)
	sh.env = []string{
		"SERVER_JVMFLAGS=-Xmx1g -Dzookeeper.4lw.commands.whitelist=conf -Dzookeeper.maxClientCnxns=1",
		"JVMFLAGS=-Dzookeeper.maxClientCnxns=22 -Dzookeeper.tickTime=1",
	}
	sh.write("zoo.cfg", "dataDir=data\nclientPortAddress=127.0.0.1\ntickTime=333\nmaxSessionTimeout=1\n")
	server := sh.serve("zoo.cfg", "-DmaxSessionTimeout=4444")
	wantText(t, server.word("conf"), "maxClientCnxns=22\n", "tickTime=333\n", "maxSessionTimeout=4444\n")
	wantText(t, server.stderr(), "data=data bucket=none config=zoo.cfg")
}

func TestSampleFileServesWithoutWarnings(t *testing.T) {
	sample, err := filepath.Abs("../../conf/zoo.cfg")
	if err != nil {
		t.Fatal(err)
	}
	server := newShell(t).serve("--config", sample)
	wantText(t, server.word("ruok"), "imok")
	if strings.Contains(server.stderr(), "level=WARN") {
		t.Error(server.stderr())
	}
}

func TestEnsembleSampleGivesEachMemberItsPort(t *testing.T) {
	for id := 1; id <= 3; id++ {
		cfg, log := identify(t, sources{file: "../../conf/ensemble.cfg", definitions: []string{fmt.Sprint("myid=", id)}})
		if n := cfg.Network; n.Address != "127.0.0.1" || n.Port != 2180+id || log != "" || cfg.EnsembleWarnings() != nil {
			t.Errorf("member %d: %+v, log %q, warnings %q", id, n, log, cfg.EnsembleWarnings())
		}
	}
}

func TestMemberWithoutAFileHasNoDefaultPortOrBucket(t *testing.T) {
	cfg, _ := identify(t, sources{definitions: strings.Fields(
		"myid=1 initLimit=10 syncLimit=5 server.1=a:2888:3888 server.2=b:2888:3888 server.3=c:2888:3888")})
	wantText(t, fmt.Sprint(cfg.summary()), "address none data paddock-data bucket none myid 1 peerType participant voters [1 2 3]")
}

// identify does what serve does before it starts a server, and returns the log too.
func identify(t *testing.T, from sources) (settings, string) {
	t.Helper()
	t.Setenv("JVMFLAGS", "")
	t.Setenv("SERVER_JVMFLAGS", "")
	var log strings.Builder
	cfg, err := from.load(slog.New(slog.NewTextHandler(&log, nil)))
	if err == nil {
		err = cfg.Identify()
	}
	if err != nil {
		t.Fatal(err)
	}
	return cfg, log.String()
}

func TestMemberWithoutAnIDStoresNothing(t *testing.T) {
	sh := newShell(t)
	sh.write("zoo.cfg", "dataDir=data\ninitLimit=10\nsyncLimit=5\nserver.1=127.0.0.1:2888:3888\nstandaloneEnabled=false\n")
	wantText(t, sh.fails("serve", "zoo.cfg"), filepath.Join("data", "myid")+" is missing")
	wantText(t, sh.fails("serve", "zoo.cfg", "-Dmyid=4"), "no server.4 line")
	if files, err := os.ReadDir(sh.dir); err != nil || len(files) != 1 {
		t.Errorf("got %v, %v; want only zoo.cfg", files, err)
	}
}

func TestUnknownKeyIsWarnedOfOnce(t *testing.T) {
	server := newShell(t).serve("-Dticktime=2000")
	server.addr()
	if log := server.stderr(); strings.Count(log, "so write tickTime") != 1 {
		t.Error(log)
	}
}

func TestBadInputIsNamedAndStoresNothing(t *testing.T) {
	for name, c := range map[string]struct {
		args []string
		env  string
		want []string
	}{
		"file":               {args: []string{"serve", "bad.cfg"}, want: []string{`bad.cfg: tickTime="2s"`, `bad.cfg: bucket.driver="gcs"`}},
		"file, to bucket":    {args: []string{"bucket", "status", "bad.cfg"}, want: []string{`bad.cfg: tickTime="2s"`}},
		"flag":               {args: []string{"serve", "-DsnapCount=many"}, want: []string{`-D flag: snapCount="many"`}},
		"flag with no value": {args: []string{"serve", "-DsnapCount"}, want: []string{"-Dkey=value"}},
		"JVMFLAGS":           {args: []string{"serve"}, env: "JVMFLAGS=-Dzookeeper.audit.enable=yes", want: []string{`JVMFLAGS: zookeeper.audit.enable="yes"`}},
		"SERVER_JVMFLAGS":    {args: []string{"serve"}, env: "SERVER_JVMFLAGS=-Dbucket.ulr=x", want: []string{`SERVER_JVMFLAGS: bucket.ulr="x"`}},
		"missing file":       {args: []string{"serve", "absent.cfg"}, want: []string{"absent.cfg", "give the path"}},
		"empty argument":     {args: []string{"serve", ""}, want: []string{"is empty"}},
		"empty --config":     {args: []string{"bucket", "init", "--config", ""}, want: []string{"is empty"}},
		"two files":          {args: []string{"serve", "bad.cfg", "--config", "other.cfg"}, want: []string{"name one zoo.cfg"}},
		"unknown flag":       {args: []string{"serve", "--port=1"}, want: []string{"--port", "paddock serve --help"}},
		"unknown subcommand": {args: []string{"bucket", "stats"}, want: []string{`"stats"`}},
		"no bucket":          {args: []string{"bucket", "status", "-Dbucket.url="}, want: []string{"no bucket is set"}},
		"nothing to retire":  {args: []string{"bucket", "retire"}, want: []string{"paddock-bucket"}},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.env = strings.Fields(c.env)
			sh.write("bad.cfg", "dataDir=data\nclientPortAddress=127.0.0.1\ntickTime=2s\nbucket.driver=gcs\n")
			wantText(t, sh.fails(append(c.args, "-DclientPort=0")...), c.want...)
			if files, err := os.ReadDir(sh.dir); err != nil || len(files) != 1 {
				t.Errorf("got %v, %v; want only bad.cfg", files, err)
			}
		})
	}
}

func TestOnlyAFileTurnsTheAdminServerOnUnasked(t *testing.T) {
	sh := newShell(t)
	sh.write("zoo.cfg", "dataDir=data\nclientPort=0\n")
	check := func(args ...string) string {
		return strings.Join(strings.Fields(sh.succeeds(append([]string{"config", "check", "--defaults"}, args...)...)), " ")
	}
	wantText(t, check("zoo.cfg"), "admin.enableServer=false JVMFLAGS") // As the harness has it for every test.
	sh.env = []string{"JVMFLAGS="}
	wantText(t, check("zoo.cfg"), "admin.enableServer=true", "admin.serverAddress=0.0.0.0", "admin.serverPort=8080")
	wantText(t, check(), "admin.enableServer=false")
}

func TestCommandsInTheImageFindTheirSettings(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.env = append(sh.env, "ZOO_CONF_DIR="+sh.dir)
	wantText(t, sh.succeeds("config", "check"), "dataLogDir=/datalog", "clientPort=2181")
	sh.write("zoo.cfg", "dataDir=mounted\nclientPort=2182\n")
	wantText(t, sh.succeeds("config", "check"), "dataDir=mounted")
	sh.write("other.cfg", "dataDir=named\nclientPort=2183\n")
	wantText(t, sh.succeeds("config", "check", "other.cfg"), "dataDir=named")
}

func TestEveryWordIsAllowedUnaskedOnlyOnLoopback(t *testing.T) {
	for address, want := range map[string]string{"::1": "[* srvr]", "0.0.0.0": "[srvr]"} {
		cfg, _ := identify(t, sources{definitions: []string{"clientPortAddress=" + address}})
		wantText(t, fmt.Sprint(cfg.Network.AllowedWords), want)
	}
}
