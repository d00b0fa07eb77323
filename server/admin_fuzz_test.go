package server_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

const unreadable = "a value that nobody may read"

// FuzzAdminRequests asks the console and the commands of a running server, where a panic shows as a lost reply.
func FuzzAdminRequests(f *testing.F) {
	for target := range strings.FieldsSeq(`znode?path=/open znode/data?path=/shut znode/children?path=/&after=a&prefix=o&limit=1
		znode/descendants?path=/&after=open/a&kind=persistent sessions?after=0x1 sessions/0x1 watches?prefix=%2Fo server ensemble bucket`) {
		f.Add(true, target, "digest user:password")
	}
	for target := range strings.FieldsSeq("stmk?traceMask=7 snap?streaming=true restore mntr wchp") {
		f.Add(false, target, "ip")
	}
	addr, via := startGuardedServer(f), &http.Transport{}
	f.Cleanup(via.CloseIdleConnections)
	f.Fuzz(func(t *testing.T, ofConsole bool, target, authorization string) {
		if strings.ContainsFunc(target+authorization, unicode.IsControl) {
			return // HTTP carries those only percent-encoded.
		}
		testkit.CheckAllocations(t, len(target)+len(authorization))
		base := map[bool]string{true: "/console/api/v1/", false: "/commands/"}[ofConsole]
		reply, err := via.RoundTrip(&http.Request{
			URL: &url.URL{Scheme: "http", Host: addr, Opaque: base + target}, Header: http.Header{"Authorization": {authorization}},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		brokenJSON := strings.HasPrefix(reply.Header.Get("Content-Type"), "application/json") && !json.Valid(body)
		if err != nil || reply.StatusCode == http.StatusInternalServerError || brokenJSON || bytes.Contains(body, []byte(unreadable)) {
			t.Fatalf("got %s (%v): %.500q", reply.Status, err, body)
		}
	})
}

// startGuardedServer returns the admin address of a server that gives nobody /shut or a snapshot.
func startGuardedServer(f *testing.F) string {
	s, err := server.Start(f.Context(), server.Config{DataDir: f.TempDir(), Settings: settings{"admin.serverPort": "0", "preAllocSize": "64"}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = s.Close() })
	conn, err := client.Dial(f.Context(), s.Addr(), proto.ConnectRequest{TimeoutMs: 3_600_000})
	if err != nil {
		f.Fatal(err)
	}
	defer conn.Close()
	for _, req := range []proto.Request{
		create("/open", "value"),
		{Op: proto.OpCreate, Path: "/shut", Data: []byte(unreadable), ACL: []acl.Entry{acl.Anyone(acl.Write)}},
	} {
		if reply, err := conn.Do(req); err != nil || reply.Code != proto.OK {
			f.Fatal(reply.Code, err)
		}
	}
	return s.AdminAddr()
}
