package ledger

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

// The crash tests are only as good as the audit, so it must notice each kind of loss.
func TestAuditNoticesLoss(t *testing.T) {
	for want, lose := range map[string]func(*writer, *client.Conn){
		"but 3 were acknowledged": func(w *writer, _ *client.Conn) { w.durable++ },
		"only 1 were sent":        func(w *writer, _ *client.Conn) { w.sent-- },
		"was acknowledged with":   func(w *writer, _ *client.Conn) { w.zxids[1]++ },
		"has 1 children": func(w *writer, conn *client.Conn) {
			do(t, conn, proto.Request{Op: proto.OpDelete, Path: w.child(2)})
		},
		`holds "other"`: func(w *writer, conn *client.Conn) {
			do(t, conn, proto.Request{Op: proto.OpSetData, Path: w.child(1), Data: []byte("other")})
		},
	} {
		conn := dialNewServer(t)
		w := &writer{folder: "/folder", zxids: map[int32]int64{}, total: new(atomic.Int64)}
		do(t, conn, proto.Request{Op: proto.OpCreate, Path: w.folder, ACL: acl.Open.Entries()})
		for range 2 {
			w.sent++
			if err := w.record(do(t, conn, w.request(w.sent)), 0); err != nil {
				t.Fatal(err)
			}
		}
		if version, err := w.audit(conn); version != 2 || err != nil {
			t.Fatalf("before any loss: got %d, %v", version, err)
		}
		lose(w, conn)
		if _, err := w.audit(conn); !errors.Is(err, errBroken) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func dialNewServer(t *testing.T) *client.Conn {
	t.Helper()
	s, err := server.Start(t.Context(), server.Config{DataDir: t.TempDir(), Settings: map[string]string{"preAllocSize": "64"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	conn, err := client.Dial(t.Context(), s.Addr(), proto.ConnectRequest{TimeoutMs: 60_000})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func do(t *testing.T, conn *client.Conn, req proto.Request) client.Reply {
	t.Helper()
	reply, err := conn.Do(req)
	if err != nil || reply.Code != proto.OK {
		t.Fatalf("%+v: %v, %v", req, reply.Code, err)
	}
	return reply
}
