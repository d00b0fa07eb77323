package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCheckPrintsValuesSourcesAndRisks(t *testing.T) {
	sh := newShell(t)
	sh.env = []string{"PADDOCK_SNAP_COUNT=500", "PADDOCK_DIGEST_AUTHENTICATION_PROVIDER_SUPER_DIGEST=super:hunter2"}
	sh.write("java.env", "SERVER_JVMFLAGS=-Djute.maxbuffer=4096\n")
	sh.write("zoo.cfg", "dataDir=data\nclientPort=2181\nsnapCount=9\nskipACL=true\nforceSync=no\ntikTime=1\n")
	out := sh.succeeds("config", "check", "zoo.cfg", "-DtickTime=100")
	wantText(t, regexp.MustCompile(`  +`).ReplaceAllString(out, " | "),
		"snapCount=500 | PADDOCK_SNAP_COUNT\n", "jute.maxbuffer=4096 | SERVER_JVMFLAGS\n", "tickTime=100 | -D flag\n",
		"maxSessionTimeout=2000 | default\n", "dataLogDir=data | default\n", "skipACL=no | zoo.cfg\n", "superDigest=*** | PADDOCK_",
		"warning: zoo.cfg: tikTime: unknown key, ignored; did you mean tickTime?\n", "risk: forceSync=no: ")
	if files, err := os.ReadDir(sh.dir); strings.Contains(out, "hunter2") || err != nil || len(files) != 2 {
		t.Errorf("want no secret and no new file; got %v, %v and:\n%s", files, err, out)
	}
	wantText(t, sh.ends(1, "config", "check", "zoo.cfg", "--strict"), "--strict allows no")
	wantText(t, sh.fails("config", "check", "zoo.cfg", "-DtickTime=2s"), "not a whole number", "did you mean")
}

func TestServesOnAPortAndDirectory(t *testing.T) {
	sh := newShell(t)
	sh.env = []string{"PADDOCK_CLIENT_PORT_ADDRESS=127.0.0.1", "PADDOCK_4LW_COMMANDS_WHITELIST=conf", "JVMFLAGS=" + noAdminPort}
	server := sh.start("serve", "0", "here", "250", "9")
	wantText(t, server.word("conf"), "here/version-2\n", "tickTime=250\n", "maxClientCnxns=9\n")
	wantText(t, server.stderr(), "bucket=none")
	wantText(t, sh.fails("config", "check", "0", "here", "1", "2", "3"), "port dataDir [tickTime [maxClientCnxns]]")
}
