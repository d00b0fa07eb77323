package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
)

const allowHash = "-D4lw.commands.whitelist=hash"

func TestCompareNeedsALoginWhereOneIsRequiredButNoPermission(t *testing.T) {
	t.Parallel()
	sh, port := newShell(t), testkit.ReservePorts(t, clusterPorts)
	sh.start("cluster", "--port", strconv.Itoa(port), allowHash, "-Denforce.auth.enabled=true", "-Denforce.auth.schemes=digest")
	var addrs []string
	for i := range 3 {
		addrs = append(addrs, testkit.LoopbackAddress(port+i))
		sh.succeeds("health", "--wait=90s", addrs[i])
	}
	sh.succeeds("shell", "-s", addrs[0], annsAuth, "setAcl", "/", "digest:"+annOnly.ID+":a")

	sh.succeeds("compare", "paddock-cluster/zoo.cfg", "--timeout=90s") // The file has the peers' password.
	all := strings.Join(addrs, ",")
	wantText(t, sh.fails("compare", all, "--timeout=90s"), "give --auth")
	var found health.Comparison
	must(t, json.Unmarshal([]byte(sh.succeeds("compare", all, "--timeout=90s", annsAuth, "--json")), &found))
	if len(found.Members) != 3 || found.Zxid%128 != 0 || found.Members[2].Digest == "" {
		t.Errorf("it gives %+v", found)
	}
}

func TestCompareFailsWhereItCanProveNothing(t *testing.T) {
	t.Parallel()
	serve := func(flags ...string) string { return newShell(t).serve(flags...).addr() }
	sh, first := newShell(t), serve(allowHash)
	for others, want := range map[string]string{
		"":          "only one server",
		"," + first: "given twice",
		"," + serve("-D4lw.commands.whitelist=srvr"): "add it to 4lw.commands.whitelist",
		"," + serve(allowHash):                       "is of another ensemble",
		"," + testkit.ReserveAddress(t):              "refused",
	} {
		wantText(t, sh.fails("compare", first+others, "--timeout=2s"), want)
	}
}
