package main

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestCheckNamesMembersThatTheDiskOverrides(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	settings := fmt.Sprintf("dataDir=data\nmyid=1\ninitLimit=10\nsyncLimit=5\nstandaloneEnabled=false\nreconfigEnabled=true\n"+
		"server.1=127.0.0.1:%d:%d;127.0.0.1:%d\n", testkit.ReservePort(t), testkit.ReservePort(t), testkit.ReservePort(t))
	sh.write("zoo.cfg", settings)
	sh.start("serve", "zoo.cfg")
	sh.succeeds("health", "--wait=1m", "zoo.cfg")
	sh.write("zoo.cfg", settings+"server.2=127.0.0.1:1:2\nserver.3=127.0.0.1:3:4\n")
	wantText(t, sh.succeeds("config", "check", "zoo.cfg"), "warning: paddock.json in the data directory overrides", "server.3=", "send a reconfig")
}
