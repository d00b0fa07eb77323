package shell

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// FuzzToolInput covers what the operator's commands read: a typed line and its
// arguments, an exported subtree, and a server's replies and four-letter answers.
func FuzzToolInput(f *testing.F) {
	const line, export, replies, answer = 0, 1, 2, 3
	server := newCannedServer(f)
	checks := [...]func(*testing.T, string){line: checkLine, export: checkDocument, replies: server.checkReplies, answer: server.checkAnswer}

	for _, c := range commands() {
		f.Add(uint8(line), c.name+" "+c.example)
	}
	f.Add(uint8(line), `restore 0x10000002a -7 "2026-03-14 15:09:26,5 +01:00" '1h 10m ago' "Sat Mar 14 15:09:26 UTC 2026" @1773500966 [::1]:1,b`)
	sample, err := os.ReadFile("testdata/subtree-v2.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint8(export), string(sample))
	for xid := range asked {
		reply := jute.AppendInt32(jute.AppendInt64(jute.AppendInt32(nil, xid+1), int64(7)), proto.OK)
		f.Add(uint8(replies), string(jute.AppendBuffer(nil, append(reply, make([]byte, 72)...))))
	}
	nested := jute.AppendInt32(jute.AppendInt64(jute.AppendInt32(nil, len(asked)), int64(7)), proto.OK)
	nested = append(nested, strings.Repeat("\x00\x00\x00\x0e\x00\x00\x00\x00\x00", 2)+strings.Repeat("\xff\xff\xff\xff\x01\xff\xff\xff\xff", 3)...)
	f.Add(uint8(replies), string(jute.AppendBuffer(nil, nested)))
	f.Add(uint8(replies), "\x0f\xff\xff\xffa frame of 256 MiB")
	f.Add(uint8(answer), "Zookeeper version: 3.9, built\nZxid: 0x100000002\nMode: leader\nNode count: 5\nzk_bucket_state\tfailing\nzk_bucket_zxid\t3\n")
	f.Add(uint8(answer), "not currently serving requests\nzk_waiting_for\ta \x1b[2Jquorum\n")
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		testkit.CheckAllocations(t, len(text))
		checks[int(kind)%len(checks)](t, text)
	})
}

// checkLine runs no command, since that could reach any file or host.
func checkLine(t *testing.T, line string) {
	words, err := split(line)
	if err != nil || len(words) == 0 {
		return
	}
	if c, err := find(words[0]); err == nil {
		flags, _ := c.prepare(&Shell{})
		_ = flags.Parse(words[1:])
	}
	for _, word := range words {
		if entries, err := parseACL([]string{word}); err == nil {
			e := entries[0]
			if again, err := parseACL([]string{e.Scheme + ":" + e.ID + ":" + acl.FormatPerms(e.Perms)}); err != nil || again[0] != e {
				t.Fatalf("%+v came back as %+v (%v)", e, again, err)
			}
		}
		if z, err := parse.Zxid(word); err == nil {
			if again, err := parse.Zxid(zxid.Hex(z)); again != z {
				t.Fatalf("%#x came back as %#x (%v)", z, again, err)
			}
		}
		if addrs, err := cli.ParseAddrs(word); err == nil && len(addrs) == 0 {
			t.Fatalf("%q was taken for no servers", word)
		}
		_, _ = cli.ParsePath(word)
		_, _ = parsePath(word)
		_, _ = parse.Session(word)
		_, _ = parse.Time(word, time.Unix(1e9, 0).UTC())
		_, _ = client.ParseCredential(word)
	}
}

// checkDocument checks that an import stays below its root, and creates parents first.
func checkDocument(t *testing.T, text string) {
	var file importFile
	defer file.creates.close()
	if file.read(t.Context(), strings.NewReader(text), true, new(Shell).beginStage("", 0)) != nil {
		return
	}
	if !json.Valid([]byte(text)) {
		t.Fatal("it was taken, though it is no JSON")
	}
	made := map[string]bool{}
	err := file.creates.each(func(req proto.Request, _ int32) error {
		if made[req.Path] || req.Path != "/" && !made[path.Dir(req.Path)] || len(req.ACL) == 0 {
			t.Fatalf("%q would be created after %v, with the ACL %v", req.Path, made, req.ACL)
		}
		made[req.Path] = true
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// cannedServer says its text to every caller, whatever it is asked.
type cannedServer struct {
	addr string
	text atomic.Value
}

func newCannedServer(f *testing.F) *cannedServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { listener.Close() })
	s := &cannedServer{addr: listener.Addr().String()}
	s.text.Store("")
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.answer(socket.(*net.TCPConn))
		}
	}()
	return s
}

func (s *cannedServer) answer(socket *net.TCPConn) {
	defer socket.Close()
	_, _ = io.WriteString(socket, s.text.Load().(string)) // The caller may hang up at any point.
	_ = socket.CloseWrite()
	_, _ = io.Copy(io.Discard, socket)
}

// asked has a request for each shape of reply.
var asked = []proto.Op{
	proto.OpCreate2, proto.OpGetData, proto.OpGetACL, proto.OpGetChildren2, proto.OpWhoAmI, proto.OpAddWatch, proto.OpMulti, proto.OpMultiRead,
}

func (s *cannedServer) checkReplies(t *testing.T, stream string) {
	s.text.Store(string(proto.ConnectResponse{TimeoutMs: 1}.AppendFrame(nil)) + stream)
	conn, err := client.Dial(t.Context(), s.addr, proto.ConnectRequest{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The first reply's xid picks the one request that is pending.
	if xid := jute.NewReader([]byte(stream[min(4, len(stream)):])).Int32(); xid > 0 {
		conn.Encode(proto.Request{Xid: xid, Op: asked[int(xid-1)%len(asked)]})
	}
	_ = conn.Listen(func(reply client.Reply) {
		if slices.ContainsFunc(reply.Parts, func(part client.Reply) bool { return part.Parts != nil }) {
			t.Error("a multi inside a multi was read, so a reply can exhaust the stack")
		}
	}, func(client.Event) {})
}

func (s *cannedServer) checkAnswer(t *testing.T, answer string) {
	s.text.Store(answer)
	var shown strings.Builder
	report := health.Survey{Timeout: time.Minute}.Run(t.Context(), []health.Member{{Address: s.addr}})
	if err := report.Print(&shown); err != nil || strings.Contains(shown.String(), "\x1b") {
		t.Fatalf("the report is %q (%v)", &shown, err)
	}
}
