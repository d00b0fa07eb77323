package main

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestCommandsReachATLSOnlyServer(t *testing.T) {
	t.Parallel()
	sh, ca, port := newShell(t), testkit.NewCA(t, "ca"), testkit.ReservePort(t)
	sh.mkdir("bucket")
	sh.write("zoo.cfg", fmt.Sprintf("dataDir=data\nbucket.url=file://%s\nbucket.shipInterval=5ms\nadmin.enableServer=false\n"+
		"secureClientPortAddress=127.0.0.1\nsecureClientPort=%d\nssl.keyStore.location=%s\nssl.trustStore.location=%s\n",
		sh.path("bucket"), port, ca.Issue("server", "127.0.0.1").KeyStore(), ca.TrustStore()))
	server := sh.start("serve", "zoo.cfg")
	server.awaitLog("msg=serving")

	ann := ca.Issue("ann").KeyStore()
	source, err := tlsconf.Open(tlsconf.Settings{KeyStore: tlsconf.Store{Path: ann}, TrustStore: tlsconf.Store{Path: ca.TrustStore()}}, slog.New(slog.DiscardHandler))
	must(t, err)
	conn, err := client.Dialer{TLS: source}.Dial(t.Context(), server.addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	must(t, err)
	defer conn.Close()
	w := writer{Conn: conn, t: t}
	made := w.must(creation("/ann", "", proto.Persistent, acl.Entry{Perms: acl.All, Scheme: "auth"}), persistent("/ann/kept", "x"))
	w.must(deletion("/ann/kept"))

	wantText(t, sh.succeeds("bucket", "flush", "zoo.cfg"), "holds all that was committed")
	restore := []string{"restore", "zoo.cfg", "--yes", "--path", "/ann/kept", "--to-zxid", fmt.Sprintf("%#x", made.Zxid)}
	wantText(t, sh.ends(1, restore...), "NoAuth")
	wantText(t, sh.fails(append(restore, "-Dssl.trustStore.location="+testkit.NewCA(t, "other").TrustStore())...), "unknown authority")
	sh.succeeds(append(restore, "-Dssl.keyStore.location="+ann)...)
	w.must(proto.Request{Op: proto.OpExists, Path: "/ann/kept"})

	script, _ := newInstallation(t)
	script.write("conf/zoo.cfg", sh.read("zoo.cfg"))
	wantText(t, script.succeeds("status"), "Client SSL: true.", "\nMode: standalone\n")
	script.env = []string{"CLIENT_JVMFLAGS=-Xmx1g -Dzookeeper.ssl.trustStore.location=" + testkit.NewCA(t, "other").TrustStore()}
	wantText(t, script.ends(1, "status"), "unknown authority")
}
