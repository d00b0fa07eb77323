package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestCloneRefusesItsSourcesPrefix(t *testing.T) {
	m := newMistakenDelete(t)
	m.mkdir("paddock-bucket/staging")
	must(t, os.Symlink(m.path("paddock-bucket/staging"), m.path("link")))
	unchanged := m.freeze("paddock-bucket")
	for _, dir := range []string{"paddock-bucket", "paddock-bucket/staging", "paddock-bucket/absent", "link"} {
		m.write("staging.cfg", "dataDir=staging\nclientPort=0\nbucket.url=file://"+m.path(dir)+"//")
		wantText(t, m.fails("restore", "--clone=staging.cfg", "--yes"), "is the source's prefix", "beside that one")
	}
	m.remove("link")
	m.write("staging.cfg", "dataDir=staging\nclientPort=0\nbucket.url=file://"+m.dir)
	wantText(t, m.fails("restore", "--clone=staging.cfg", "--yes"), "not empty")
	unchanged()
}

func TestCloneOfAnEncryptedSourceIsInTheClearOnlyOnRequest(t *testing.T) {
	m := newMistakenDelete(t)
	key, err := age.GenerateX25519Identity()
	must(t, err)
	m.write("bucket.key", key.String())
	m.mkdir("staging-bucket")
	clone := []string{"restore", "-Dbucket.age.keyFile=bucket.key", "--clone=staging.cfg", "--dry-run"}
	staging := "dataDir=staging\nclientPort=0\nbucket.url=file://" + m.path("staging-bucket") + "\n"
	m.write("staging.cfg", staging)
	wantText(t, m.fails(clone...), "in the clear", "bucket.sse=none")
	for _, choice := range []string{"bucket.sse=none", "bucket.age.keyFile=bucket.key"} {
		m.write("staging.cfg", staging+choice)
		m.succeeds(clone...)
	}
}

func TestCloneRefusesItsSourcesMembers(t *testing.T) {
	for _, reconfig := range []bool{true, false} {
		t.Run(fmt.Sprint("reconfig ", reconfig), func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.mkdir("production")
			sh.mkdir("staging")
			ports, source := fmt.Sprintf(":%d:%d", testkit.ReservePort(t), testkit.ReservePort(t)), "bucket.url=file://"+sh.path("production")
			original := fmt.Sprintf("dataDir=data\nmyid=1\ninitLimit=10\nsyncLimit=5\nstandaloneEnabled=false\nreconfigEnabled=%t\n%s\n"+
				"clientPortAddress=127.0.0.1\nclientPort=%d\nserver.1=127.0.0.1%s\n", reconfig, source, testkit.ReservePort(t), ports)
			sh.write("zoo.cfg", original)
			server := sh.start("serve", "zoo.cfg")
			sh.succeeds("health", "--wait=1m", "zoo.cfg")
			sh.succeeds("bucket", "flush", "zoo.cfg")
			server.stop(syscall.SIGTERM, 0)
			copyForStaging := func(text string) { sh.write("staging.cfg", strings.Replace(text, "/production", "/staging", 1)) }

			if copyForStaging(sh.read("zoo.cfg")); reconfig {
				wantText(t, sh.read("staging.cfg"), "dynamicConfigFile=")
				wantText(t, sh.fails("restore", "-D"+source, "--clone=staging.cfg", "--yes"), "an address of the source's server.1")
			} else {
				wantText(t, sh.fails("restore", "-D"+source, "--clone=staging.cfg", "--yes"), "give their zoo.cfg")
			}
			wantText(t, sh.fails("restore", "zoo.cfg", "--clone=staging.cfg", "--dry-run"), "an address of the source's server.1", "dynamicConfigFile")
			copyForStaging(strings.Replace(original, "server.1=127.0.0.1", "server.7=LocalHost.", 1))
			wantText(t, sh.fails("restore", "zoo.cfg", "--clone=staging.cfg", "--yes"), "the clone's server.7")

			copyForStaging(strings.Replace(original, ports, ":1:2", 1))
			sh.succeeds("restore", "zoo.cfg", "--clone=staging.cfg", "--yes")
		})
	}
}
