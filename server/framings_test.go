package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/chblock"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

func noiseOf(size int) string {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return string(noise)
}

func TestEveryFramingServesASessionOverTCPAndTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	m := newMachine(t, securePort(ca, settings{"clientPort": "0", "forceSync": "no", "jute.maxbuffer": "3000000"})).start()
	plain := m.dial()
	plain.do(create("/list", ""))
	names := 2000 // The listing is sent in pieces.
	for i := range names {
		plain.do(create(fmt.Sprintf("/list/%0100d", i), ""))
	}
	for _, framing := range allFramings {
		secured, err := tls.Dial("tcp", m.SecureAddr(), ca.ClientConfig(ca.Issue("ann")))
		if err != nil {
			t.Fatal(err)
		}
		for _, socket := range []net.Conn{m.socket(), secured} {
			t.Logf("%+v on a %T", framing, socket)
			c := greet(t, socket, proto.ConnectRequest{Framing: framing})
			c.do(int64(proto.XidAuth), proveDigest("ann"))
			c.do(int64(proto.XidPing), pingRequest)
			c.do(1, createAs(proto.Ephemeral, "/a"))
			c.do(2, watchData("/a"))
			plain.do(setData("/a", "plain"))
			c.next(int64(proto.XidEvent))
			if got := c.do(3, proto.Request{Op: proto.OpGetChildren, Path: "/list"}).Int32(); int(got) != names {
				t.Errorf("the listing has %d names", got)
			}
			c.sendValuesInPieces()
			closeXid := int64(math.MaxInt32)
			if framing.Xid64 {
				closeXid = math.MaxInt64
			}
			c.do(closeXid, proto.Request{Op: proto.OpCloseSession})
			plain.expect(proto.NoNode, getData("/a"))
		}
	}
	for _, name := range []string{"compressed_conn_count", "xid64_conn_count", "traced_conn_count"} {
		m.awaitGauge(name, 8, 8)
	}
	m.awaitGauge("trace_contexts_received", 8*22, 8*23) // Those with an odd xid. The last may be left unread.
	m.awaitGauge("client_memory_bytes", 0, 0)
}

// sendValuesInPieces has sizes that straddle those of the server's buffers and of blocks.
func (c *framedConn) sendValuesInPieces() {
	random := rand.New(rand.NewPCG(5, 6))
	for _, size := range []int{30, 1020, 65528, 65532, 65533, chblock.SmallSize - 8, chblock.SmallSize, chblock.UsualSize - 8, chblock.UsualSize - 4, 2_200_000} {
		write := setDataOfSize(size)
		if size%8 == 0 {
			write.Data = []byte(noiseOf(len(write.Data)))
		}
		for rest := slices.Concat(c.encode(4, getData("/")), c.encode(5, write), c.encode(7, getData("/a"))); len(rest) > 0; {
			cut := min(len(rest), 1+random.IntN(len(rest)/4+8))
			c.write(rest[:cut])
			rest = rest[cut:]
		}
		c.next(4)
		c.next(5)
		if !bytes.Equal(c.next(7).Buffer(), write.Data) {
			c.t.Errorf("the data in a frame of %d bytes changed", size)
		}
	}
}

func TestLongXidsComeBackExactlyThroughAFollowerAndOnASecondConnection(t *testing.T) {
	t.Parallel()
	_, follower, other := startTrio(t, nil)
	// Some have the low half of a special xid, or of one another's.
	xids := []int64{5, math.MaxInt32, 1 << 31, 1<<32 - 4, 1<<32 - 2, 1<<32 - 1, 1<<32 + 5, 1<<33 + 5, 6, math.MaxInt64 - 1, math.MinInt64}
	hello := proto.ConnectRequest{Framing: allAtOnce}
	var made int
	for _, member := range []*peer{follower, follower, other} {
		c := greet(t, member.socket(), hello)
		var all []byte
		for _, xid := range xids {
			all = slices.Concat(all, c.encode(xid, createAs(proto.EphemeralSequential, "/n")), c.encode(xid, pingRequest))
		}
		c.write(all)
		for _, xid := range xids {
			if got, want := string(c.next(xid).Buffer()), fmt.Sprintf("/n%010d", made); got != want {
				t.Errorf("xid %d made %s, want %s", xid, got, want)
			}
			c.next(int64(proto.XidPing))
			made++
		}
		hello.Session, hello.Password = c.welcome.Session, c.welcome.Password[:]
		hello.Framing.Compressed = !hello.Framing.Compressed
	}
	other.dialWith(proto.ConnectRequest{TimeoutMs: 10_000, Session: hello.Session, Password: hello.Password}).do(deleteNode("/n0000000000"))
}

func TestBadFramingClosesItsConnectionWithAReasonAndChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	bystander := m.dial()
	bystander.do(create("/a", "before"))
	c := m.dialFramed(allAtOnce)
	write, large, ping := c.uncompressed(2, setData("/a", "after")), c.uncompressed(2, setDataOfSize(200_000)), c.uncompressed(2, pingRequest)
	damaged := func(block []byte) []byte { block[0]++; return block }
	for _, bad := range []struct {
		reason string
		stream []byte
	}{
		{"checksum does not match", damaged(chblock.Append(nil, write))},
		{"checksum does not match", damaged(chblock.Append(nil, large))},
		{"neither LZ4 nor ZSTD", slices.Concat(write, write)},
		{"the limit is 1048576", chblock.Append(nil, make([]byte, chblock.UsualSize+1))},
		{"holds other requests too", chblock.Append(nil, bytes.Repeat(write, 10_000))},
		{"holds other requests too", chblock.Append(nil, slices.Concat(large, large))},
		{"holds other requests too", chblock.Append(nil, slices.Concat(c.uncompressed(2, setDataOfSize(60_000)), large))},
		{"as jute.maxbuffer is", c.encode(2, setDataOfSize(0xfffff+1))},
		{"with a length of 0", chblock.Append(nil, make([]byte, 16))},
		{"followed by 0x02", chblock.Append(nil, slices.Concat(ping[:len(ping)-1], []byte{2}, write))},
		{"shorten its tracestate", chblock.Append(nil, slices.Concat(ping[:len(ping)-1], bytes.Repeat([]byte{1}, 16<<10), write))},
	} {
		before := strings.Count(m.log.String(), bad.reason)
		c = m.dialFramed(allAtOnce)
		_, _ = c.Write(bad.stream) // The hang-up may come first.
		_, _ = io.Copy(io.Discard, c)
		if strings.Count(m.log.String(), bad.reason) != before+1 {
			t.Errorf("the log does not say %q", bad.reason)
		}
		bystander.expectData("/a", "before")
	}
}

func TestLargestFrameIsTheSameInEveryFraming(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	m.dial().do(create("/a", ""))
	for _, framing := range allFramings {
		m.dialFramed(framing).do(1, setDataOfSize(0xfffff))
	}
}

// It is not parallel, since it weighs the heap.
func TestCompressedConnectionsHoldLittleBeyondTheBudget(t *testing.T) {
	const crowd, budget = 100, 12 << 20
	m := newMachine(t, settings{"maxClientMemory": fmt.Sprint(budget), "maxClientCnxns": "0", "forceSync": "no"}).start()
	bystander := m.dial()
	bystander.do(create("/a", ""))
	weigh := func() int {
		testkit.LiveHeap() // A pool takes two collections to empty.
		return testkit.LiveHeap()
	}
	start, value := weigh(), setData("/a", noiseOf(1_000_000))
	var conns []*framedConn
	for range crowd {
		c := m.dialFramed(allAtOnce)
		c.do(1, value)
		c.do(2, getData("/a"))
		conns = append(conns, c)
	}
	idle := weigh()
	if each := (idle - start - 4<<20) / crowd; each > 32<<10 { // The rest is copies of the value.
		t.Errorf("an idle connection and its client hold %d bytes", each)
	}

	// Each sends one whole block, of 4 KiB, that is the start of a larger request.
	request := conns[0].uncompressed(4, setDataOfSize(0xfffff))
	block := chblock.Append(nil, request[:len(request)-100])
	for _, c := range conns {
		c.write(block)
	}
	m.awaitGauge("client_memory_waiting", crowd/2, crowd)
	if held := weigh() - idle; held > budget/2+crowd*(16<<10) {
		t.Errorf("unfinished requests hold %d bytes, and their budget is %d", held, budget/2)
	}
	bystander.do(setData("/a", "small"))
	m.awaitGauge("client_memory_evictions", 1, crowd)
}

// BenchmarkFramings gives the process's CPU time for a read. Its client encodes nothing and decodes nothing.
func BenchmarkFramings(b *testing.B) {
	s, err := server.Start(b.Context(), server.Config{DataDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	dial := func(b *testing.B, framing proto.Framing) *framedConn {
		socket, err := net.Dial("tcp", s.Addr())
		if err != nil {
			b.Fatal(err)
		}
		return greet(b, socket, proto.ConnectRequest{Framing: framing})
	}
	for _, size := range []int{100, 100_000} {
		var text strings.Builder
		for i := 0; text.Len() < size; i++ {
			fmt.Fprintf(&text, "202701_%d_%d_0\n", i*7919, i*7919)
		}
		path := fmt.Sprint("/", size)
		dial(b, proto.Framing{}).do(1, create(path, text.String()))
		for _, depth := range []int{1, 64} {
			for _, framing := range []proto.Framing{{}, {Xid64: true}, compressed, allAtOnce} {
				b.Run(fmt.Sprintf("bytes=%d/depth=%d/%+v", size, depth, framing), func(b *testing.B) {
					dial(b, framing).repeat(b, getData(path), depth)
				})
			}
		}
	}
}

func (c *framedConn) repeat(b *testing.B, read proto.Request, depth int) {
	c.write(c.encode(2, read))
	plainSize, requests := 4+len(c.frame()), bytes.Repeat(c.encode(2, read), depth)
	in, onWire := bufio.NewReaderSize(c.Conn, 256<<10), 0
	cpu := func() time.Duration {
		var used syscall.Rusage
		c.check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
		return time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	before := cpu()
	for b.Loop() {
		_, err := c.Write(requests)
		for left := depth * plainSize; left > 0 && err == nil; {
			plain, stored := left, left
			if header, _ := in.Peek(25); c.framing.Compressed && len(header) == 25 {
				plain, stored = int(binary.LittleEndian.Uint32(header[21:])), 16+int(binary.LittleEndian.Uint32(header[17:]))
			}
			_, err = in.Discard(stored)
			left, onWire = left-plain, onWire+stored
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpu()-before)/float64(b.N*depth), "cpu-ns/request")
	b.ReportMetric(float64(onWire)/float64(b.N*depth), "wire-bytes/reply")
}
