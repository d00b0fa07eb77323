package server_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// setDataOfSize returns a write to /a whose frame states the given length.
func setDataOfSize(size int) proto.Request {
	empty := setData("/a", "")
	return setData("/a", strings.Repeat("x", size+4-len(empty.AppendFrame(nil))))
}

func TestBadFrameClosesItsConnectionAlone(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	bystander := m.dial()
	for name, frame := range map[string][]byte{
		"empty":          jute.AppendInt32(nil, 0),
		"negative":       jute.AppendInt32(nil, -1),
		"half a header":  jute.AppendText(nil, "1234"),
		"over the limit": jute.AppendInt32(nil, 0xfffff+1),
		"largest length": jute.AppendInt32(nil, math.MaxInt32),
		"HTTP":           []byte("GET / HTTP/1.1\r\n\r\n"),
		"TLS":            []byte("\x16\x03\x01\x02\x00\x01"),
	} {
		t.Log(name)
		expectDropped(t, m.socket(), frame)

		s := m.dial()
		s.do(createAs(proto.Ephemeral, "/"+name))
		if err := s.SendRaw(slices.Concat(frame, s.Encode(deleteNode("/"+name)))); err != nil {
			t.Fatal(err)
		}
		s.expectHangUp()
		m.dialWith(s.Resume())
		bystander.do(getData("/" + name))
	}
	expectDropped(t, m.socket(), jute.AppendText(nil, "half a hello"))
	bystander.do(pingRequest)
}

func TestMangledRequestsHarmNobodyElse(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"forceSync": "no", "maxClientCnxns": "0"}).start()
	bystander := m.dial()
	bystander.do(watchTree("/"))
	requests := []proto.Request{
		createAs(proto.EphemeralSequential, "/a"), setData("/a", "data"), watchData("/a"), watchTree("/a"),
		{Op: proto.OpMulti, Parts: []proto.Request{create("/b", "data"), deleteNode("/b")}},
		{Op: proto.OpMultiRead, Parts: []proto.Request{getData("/"), getData("/a")}},
		{Op: proto.OpSetWatches2, Watches: &proto.Watches{Data: []string{"/a"}, Recursive: []string{"/"}}},
		{Op: proto.OpAuth, Path: "digest", Data: []byte("a:b")},
	}
	random := rand.New(rand.NewPCG(1, 2))
	s := m.dial()
	for range 3000 {
		payload := requests[random.IntN(len(requests))].AppendFrame(nil)[4:]
		payload[4+random.IntN(len(payload)-4)] = byte(random.Uint32())
		if random.IntN(4) == 0 {
			payload = payload[:random.IntN(len(payload))]
		}
		err := s.SendRaw(jute.AppendBuffer(nil, payload))
		if err == nil {
			_, err = s.Receive()
		}
		if client.IsHangUp(err) {
			s.Close()
			s = m.dial()
		} else if err != nil {
			t.Fatalf("request %x got neither a reply nor a hang-up: %v", payload, err)
		}
	}
	bystander.do(create("/unharmed", ""))
	m.stop()
	m.start().dial().do(getData("/unharmed"))
}

func TestFramesArriveWholeHoweverTheyAreCut(t *testing.T) {
	t.Parallel()
	s := newMachine(t, settings{"forceSync": "no"}).start().dial()
	s.do(create("/a", ""))
	random := rand.New(rand.NewPCG(3, 4))
	// The sizes straddle those of the server's buffers.
	for _, size := range []int{30, 1019, 1020, 1021, 65531, 65532, 65533, 300_000, 30} {
		write := setDataOfSize(size)
		for i := range write.Data {
			write.Data[i] = byte(random.Uint32())
		}
		for rest := slices.Concat(s.Encode(pingRequest), s.Encode(write), s.Encode(getData("/a"))); len(rest) > 0; {
			cut := min(len(rest), 1+random.IntN(size/10))
			if err := s.SendRaw(rest[:cut]); err != nil {
				t.Fatal(err)
			}
			rest = rest[cut:]
		}
		s.next(proto.OK)
		s.next(proto.OK)
		if !slices.Equal(s.next(proto.OK).Data, write.Data) {
			t.Errorf("the data in a frame of %d bytes changed", size)
		}
	}
}

func TestOversizedRequestChangesNothingAndIsLogged(t *testing.T) {
	t.Parallel()
	const limit = 0xfffff
	m := newMachine(t, nil).start()
	s, largest := m.dial(), setDataOfSize(limit)
	s.do(create("/a", ""))
	s.do(largest)
	for _, excess := range []proto.Request{
		setDataOfSize(limit + 1), {Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{setDataOfSize(limit / 100)}, 100)},
	} {
		s.stream([]proto.Request{excess})
		s.expectHangUp()
		s = m.dialWith(s.Resume())
		s.expectData("/a", string(largest.Data))
		size := len(excess.AppendFrame(nil)) - 4
		line := regexp.MustCompile(fmt.Sprintf(`client=127.0.0.1:\d+ .*%d bytes, as jute.maxbuffer is %d`, size, limit))
		if !line.MatchString(m.log.String()) {
			t.Errorf("no line of the log matches %s", line)
		}
	}
}

func TestLargeValueOutlivesTheLimitThatLetItIn(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("x", 7<<20)
	for _, limit := range []int{8 << 20, 1 << 30, math.MaxInt32} {
		m := newMachine(t, settings{"jute.maxbuffer": fmt.Sprint(limit)}).start()
		m.dial().do(create("/a", value))
		m.stop()
		delete(m.config.Settings, "jute.maxbuffer")
		m.start().dial().expectData("/a", value)
	}
}

func TestLargeRequestsShareABudget(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"largeRequestThreshold": "1000", "largeRequestMaxBytes": "3000"}).start()
	s := m.dial()
	s.do(create("/a", ""))
	s.send(slices.Repeat([]proto.Request{setDataOfSize(3000)}, 5)...)
	for range 5 { // Each gives its share back.
		s.next(proto.OK)
	}
	s.do(pingRequest)

	// Of two unfinished requests, the second to arrive does not fit.
	rivals, hungUp := []session{m.dial(), m.dial()}, make(chan int, 2)
	var reading sync.WaitGroup
	for i, rival := range rivals {
		if err := rival.SendRaw(jute.AppendInt32(nil, 2500)); err != nil {
			t.Fatal(err)
		}
		reading.Go(func() {
			if _, err := rival.Receive(); client.IsHangUp(err) {
				hungUp <- i
			}
		})
	}
	m.awaitLog("largeRequestMaxBytes (3000)")
	holder := rivals[1-<-hungUp]
	s.do(setDataOfSize(1000)) // Not large, so it needs no share.

	holder.Close()
	reading.Wait()
	m.awaitGauge("num_alive_connections", 2, 2)
	s.do(setDataOfSize(3000))
}

func TestMultiReadReplyIsCapped(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	s := m.dial()
	s.do(create("/a", strings.Repeat("x", 1_000_000)))
	reads := slices.Repeat([]proto.Request{getData("/a")}, 68) // Just over 64 MiB.
	s.expect(proto.MarshallingError, proto.Request{Op: proto.OpMultiRead, Parts: reads})
	m.awaitLog("refused a read whose reply is too large")
	if got := len(s.do(proto.Request{Op: proto.OpMultiRead, Parts: reads[1:]}).Parts); got != 67 {
		t.Errorf("got %d parts, want 67", got)
	}
}
