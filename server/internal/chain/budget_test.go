package chain

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	testBudget = 16 << 20
	large      = 500 << 10
	crowd      = 100
)

// withCrowd runs test on a small budget, with a polite client and a crowd that does not read.
func withCrowd(t *testing.T, test func(t *testing.T, r *rig, polite *conn, deaf []*conn)) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		r.budget = newTestBudget(testBudget)
		polite, deaf := r.open(on), make([]*conn, crowd)
		r.do(polite, createA, create("/large", 0, large), create("/medium", 0, large/4))
		for i := range deaf {
			deaf[i] = r.open(on)
			deaf[i].stopReading()
		}
		test(t, r, polite, deaf)
		for _, c := range deaf {
			c.out.Close()
		}
		r.settle()
		polite.replies()
		if requests, replies := r.budget.requests.used(), r.budget.replies.used(); requests != 0 || replies != 0 {
			t.Errorf("closed connections keep %d bytes of requests and %d of replies", requests, replies)
		}
	})
}

func heldBy(all []*conn) (bytes int) {
	for _, c := range all {
		if !c.out.isClosed {
			bytes += c.out.queued + c.out.writing
		}
	}
	return bytes
}

func TestUnreadRepliesAreBoundedInSumAndSmallerOnesPass(t *testing.T) {
	getLarge := read(proto.OpGetData, "/large")
	for name, burst := range map[string][]proto.Request{
		"reads":               repeat(getLarge, 128),
		"reads behind writes": slices.Repeat([]proto.Request{setA(0), read(proto.OpGetData, "/medium")}, 64),
		"multiReads":          {{Op: proto.OpMultiRead, Parts: repeat(getLarge, 3)}},
	} {
		t.Run(name, func(t *testing.T) {
			withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
				for _, c := range deaf {
					c.send(burst...)
				}
				if r.settle(); heldBy(deaf) > testBudget/2+crowd*allowance || heldBy(deaf) < 2*large {
					t.Errorf("they hold %d bytes", heldBy(deaf))
				}
				r.do(polite, setA(large/10))
				if got := r.do(polite, read(proto.OpGetData, "/a")); len(got) != 1 {
					t.Error("a smaller reply waits behind them")
				}
			})
		})
	}
}

func TestAStalledHolderIsClosedOnlyWhileOthersWait(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
		evictions := &r.budget.metrics.MemoryEvictions
		deaf[0].send(read(proto.OpGetData, "/large"))
		if pass(3 * stallTime); evictions.Value() != 0 {
			t.Fatal("it was closed though nobody waits")
		}
		for _, c := range deaf[1:10] {
			c.send(read(proto.OpGetData, "/large"))
		}
		polite.send(read(proto.OpGetData, "/large"))
		polite.want()
		pass(2 * stallTime)
		if got := polite.replies(); len(got) == 0 || got[len(got)-1].Xid != polite.lastXid {
			t.Error("the read still waits")
		}
		if !deaf[0].out.isClosed || evictions.Value() == 0 {
			t.Error("the first to stall is still open")
		}
	})
}

func TestUnreadEventsAreBoundedInSum(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
		for _, c := range append(deaf, polite) {
			c.send(proto.Request{Op: proto.OpAddWatch, Path: "/", WatchKind: proto.AddRecursive})
		}
		polite.replies()
		for i := range 100 {
			if got := r.do(polite, create(fmt.Sprintf("/%010000d", i), 0, 0)); len(got) != 2 {
				t.Fatalf("the watcher that reads got %d frames for write %d", len(got), i)
			}
			if held := heldBy(deaf); held > testBudget/2+(1+eventShares)*crowd*allowance {
				t.Fatalf("they hold %d bytes", held)
			}
		}
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

// sendNoBody announces a large request, and tells reading once the server reads it.
func (c *conn) sendNoBody(size int, reading chan<- struct{}) {
	go func() {
		defer c.Detach()
		_, _ = c.ReceiveLarge(c.frames(setA(0))[0], size, readerFunc(func([]byte) (int, error) {
			reading <- struct{}{}
			<-c.out.Closed()
			return 0, net.ErrClosed
		}))
	}()
	synctest.Wait()
}

func TestUnfinishedRequestsAreBoundedInSum(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
		header, reading := polite.frames(setA(0))[0], make(chan struct{}, crowd)
		for _, c := range deaf {
			c.sendNoBody(large/2, reading)
		}
		first := len(reading)
		if first == 0 || first*footprint(header, large/2) > testBudget/2 {
			t.Errorf("%d large requests are being read", first)
		}
		if got := r.do(polite, setA(large/10)); len(got) != 1 {
			t.Error("a smaller request waits behind them")
		}
		if pass(3 * stallTime / 2); len(reading) != 2*first {
			t.Errorf("%d were read after the first %d had stalled", len(reading)-first, first)
		}
	})
}

// writeSlowly has a request take this long to arrive.
func (r *rig) writeSlowly(c *conn, size int, took time.Duration) {
	frame := c.frames(setA(size))[0]
	delay := readerFunc(func([]byte) (int, error) { <-time.After(took); return 0, io.EOF })
	go func() {
		body, _ := c.ReceiveLarge(frame, len(frame), io.MultiReader(delay, bytes.NewReader(frame)))
		c.Submit([][]byte{body}, func() bool { return false })
	}()
	pass(took)
	r.settle()
	c.want(c.lastXid, proto.OK)
}

func TestOneWhoGivesMemoryBackPromptlyGoesAheadOfSmallerOnesWhoDoNot(t *testing.T) {
	for name, each := range map[string]struct {
		polite, others []time.Duration // How long each has held memory before.
		size           int             // Of the others' requests.
		goesAhead      bool
	}{
		"newcomers":                 {[]time.Duration{0}, nil, large / 10, true},
		"others are slower":         {[]time.Duration{0}, []time.Duration{300 * ms}, large / 4, true},
		"it was held up once":       {[]time.Duration{0, time.Second}, []time.Duration{300 * ms}, large / 4, true},
		"it is held up every time":  {[]time.Duration{0, time.Second, time.Second, time.Second}, []time.Duration{300 * ms}, large / 4, false},
		"others are just as prompt": {[]time.Duration{0}, []time.Duration{20 * ms}, large / 4, false},
	} {
		t.Run(name, func(t *testing.T) {
			withCrowd(t, func(t *testing.T, r *rig, polite *conn, others []*conn) {
				requests := r.budget.requests
				for _, c := range others {
					c.stopReading()()
					for _, took := range each.others {
						r.writeSlowly(c, each.size, took)
					}
				}
				for _, took := range each.polite {
					r.writeSlowly(polite, large/2, took)
				}
				requests.common.Add(requests.commonSize)
				for _, c := range others {
					c.sendNoBody(each.size, make(chan struct{}, 1))
				}
				polite.send(setA(large / 2))
				const room = 4*large + allowance // For that write, or for a few of the others.
				requests.common.Add(-room)
				r.settle()
				if isAnswered := len(polite.replies()) == 1; isAnswered != each.goesAhead || requests.waiting() == 0 {
					t.Errorf("answered is %v, and %d wait", isAnswered, requests.waiting())
				}
				requests.common.Add(room - requests.commonSize)
			})
		})
	}
}

func TestAReplyThatOthersHaveMadeLargeCannotOverdrawTheBudget(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
		polite.send(setA(large))
		for _, c := range deaf {
			c.send(append([]proto.Request{create("/b", 0, 0)}, repeat(read(proto.OpGetData, "/a"), 8)...)...)
		}
		if r.settle(); heldBy(deaf) > testBudget/2+crowd*allowance {
			t.Errorf("they hold %d bytes", heldBy(deaf))
		}
	})
}

func TestOneHugeUnreadReplyTakesNoRoomFromOthers(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, deaf []*conn) {
		for _, c := range deaf[:2] {
			c.send(proto.Request{Op: proto.OpMultiRead, Parts: repeat(read(proto.OpGetData, "/large"), 2*testBudget/large)})
		}
		if held := heldBy(deaf); held < testBudget || held > 2*testBudget+allowance {
			t.Errorf("they hold %d bytes, want one reply", held)
		}
		if got := r.do(polite, read(proto.OpGetData, "/large")); len(got) != 1 {
			t.Error("a smaller reply waits behind it")
		}
	})
}

func TestAPromptClientGetsItsEventsAndSmallRepliesThoughTheBudgetIsSpent(t *testing.T) {
	withCrowd(t, func(t *testing.T, r *rig, polite *conn, _ []*conn) {
		replies, multi := r.budget.replies, createChildren(proto.Persistent)
		replies.common.Add(replies.commonSize)
		defer replies.common.Add(-replies.commonSize)
		multi.Parts = multi.Parts[:1000]
		r.do(polite, create("/dir", 0, 0), proto.Request{Op: proto.OpAddWatch, Path: "/dir", WatchKind: proto.AddRecursive})
		polite.send(multi)
		r.settle()
		if got := r.do(polite, existsA); len(got) != len(multi.Parts)+2 {
			t.Errorf("it got %d frames", len(got))
		}
	})
}

// slowLink carries a steady 100 KiB a second.
type slowLink struct{ net.Conn }

func (slowLink) carry(b []byte) (int, error) {
	<-time.After(time.Duration(len(b)) * time.Second / (100 << 10))
	return len(b), nil
}
func (l slowLink) Write(b []byte) (int, error) { return l.carry(b) }
func (l slowLink) Read(b []byte) (int, error)  { return l.carry(b[:min(len(b), 1500)]) }

func TestASlowButSteadyClientKeepsItsConnectionAndSessionWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.budget = newTestBudget(2 * testBudget)
		on := r.leader.Chain
		reader, writer, waiters := r.open(on), r.open(on), []*conn{r.open(on), r.open(on)}
		r.do(reader, create("/large", 0, 2*large))
		reader.out.conn = slowLink{reader}
		reader.send(read(proto.OpGetData, "/large"))
		go func() { _, _ = writer.ReceiveLarge(writer.frames(setA(0))[0], large, slowLink{}) }()
		synctest.Wait()
		for _, p := range []pool{r.budget.requests, r.budget.replies} {
			p.common.Add(p.commonSize)
		}
		waiters[0].send(setA(large / 10))
		waiters[1].send(read(proto.OpGetData, "/large"))
		go r.leader.ExpireSilentSessions(t.Context())
		pass(10*time.Second - ms)
		if r.budget.requests.waiting() != 1 || r.budget.replies.waiting() != 1 {
			t.Error("nobody has waited")
		}
		if evicted := r.budget.metrics.MemoryEvictions.Value(); evicted > 0 || !r.leader.sessions.Has(reader.Session) {
			t.Errorf("%d were closed, or the reader's session has expired", evicted)
		}
		for _, c := range append(waiters, writer) {
			c.out.Close()
		}
		pass(time.Second)
	})
}

func TestLongPathsCannotPileUpBehindACommit(t *testing.T) {
	for _, op := range []proto.Op{proto.OpExists, proto.OpSync} {
		onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
			const size = 100 << 10
			c := r.open(on)
			c.send(append(repeat(createA, 1), repeat(read(op, "/"+strings.Repeat("x", size)), 100)...)...)
			if c.Queued()*size > 2*unitsPerMs*bytesPerUnit {
				t.Errorf("%d of %v wait", c.Queued(), op)
			}
			if r.settle(); len(c.replies()) != 101 || on.window.Used() != 0 {
				t.Errorf("a request was lost, or %d units are kept", on.window.Used())
			}
		})
	}
}

func TestWatchesToRestoreTakeNoMoreMemoryThanWasWaitedFor(t *testing.T) {
	const paths = 100_000
	frame := new(conn).frames(proto.Request{Op: proto.OpSetWatches, Watches: &proto.Watches{Data: make([]string, paths)}})[0]
	if taken := len(frame) + paths*int(unsafe.Sizeof("")); footprint(frame, len(frame)) < taken {
		t.Errorf("it takes %d bytes, and waits for %d", taken, footprint(frame, len(frame)))
	}
}
