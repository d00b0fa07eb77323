package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestConnectionPastALimitIsRefusedUntilOneLeaves(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"maxClientCnxns", "maxCnxns"} {
		m := newMachine(t, settings{key: "2"}).start()
		stays, leaves := m.dial(), m.dial()
		expectDropped(t, m.socket(), proto.ConnectRequest{}.AppendFrame(nil))
		m.awaitLog("raise " + key)
		stays.do(pingRequest)

		leaves.Close()
		testkit.Await(t, "room under "+key, func() error {
			conn, err := client.Dial(t.Context(), m.Addr(), proto.ConnectRequest{})
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

func TestConnectionThatOpensNoSessionIsClosed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"nio.sessionlessCnxnTimeout": "1000"}).start()
	s, began := m.dial(), time.Now()
	mute, stammering := m.socket(), m.socket()
	expectDropped(t, stammering, proto.ConnectRequest{}.AppendFrame(nil)[:10])
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("closed after only %s", waited)
	}
	expectDropped(t, mute, nil)
	s.do(pingRequest) // It is older, but has a session.
}

func TestClientThatDoesNotReadIsHeldBackWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	const reads = 1200 // Their replies come to far more than the sockets hold.
	for name, round := range map[string][]proto.Request{
		"reads":               {getData("/large")},
		"reads behind writes": {setData("/small", ""), getData("/large")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, settings{"forceSync": "no"}).start()
			deaf, other := m.dial(), m.dial()
			other.do(create("/large", strings.Repeat("x", 64<<10)))
			other.do(create("/small", ""))
			requests := slices.Repeat(round, reads)
			deaf.stream(requests)
			m.awaitGauge("packets_sent", 10, 2*len(requests))

			const served = 100
			for range served {
				other.do(setData("/small", "other"))
			}
			other.expectSilence()
			if sent := m.gauge("packets_sent") - served; sent > len(requests)*2/3 {
				t.Errorf("%d of %d replies are queued for a client that reads none", sent, len(requests))
			}
			for range requests {
				deaf.next(proto.OK)
			}
		})
	}
}

func TestClientThatDoesNotReadItsEventsIsDisconnected(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"forceSync": "no"}).start()
	deaf, writer := m.dial(), m.dial()
	path := "/" + strings.Repeat("x", 512<<10)
	writer.do(create(path, ""))
	deaf.do(watchTree("/"))
	mebibytes := 0
	for ; m.gauge("watch_count") > 0 && mebibytes < 100; mebibytes++ {
		writer.do(setData(path, ""))
		writer.do(setData(path, ""))
	}
	if mebibytes < 32 || mebibytes == 100 {
		t.Fatalf("stopped after %d MiB of events, want 32 and what the socket was given", mebibytes)
	}
	m.awaitLog("does not read its watch events")
	m.awaitGauge("num_alive_connections", 2, 2)
	m.dialWith(deaf.Resume()).do(pingRequest)
}

func TestCloseDoesNotWaitForAClientThatDoesNotRead(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	deaf := m.dial()
	deaf.do(create("/large", strings.Repeat("x", 1_000_000)))
	deaf.send(slices.Repeat([]proto.Request{getData("/large")}, 100)...)
	m.socket() // Nor for one that says nothing.
	deaf.next(proto.OK)
	m.dial().expectSilence()
	go m.Close()
	select {
	case <-m.Done():
	case <-time.After(30 * time.Second): // Half the session's timeout.
		t.Fatal("the server has not stopped")
	}
}
