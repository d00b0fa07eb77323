package transport

import (
	"bytes"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/election"
	votes "github.com/paddock-zk/paddock/quorum/internal/wire"
)

// FuzzElectionMessages takes a connection's bytes as far as an election, with no socket.
func FuzzElectionMessages(f *testing.F) {
	const members = "server.1=a:1:2:participant\nserver.2=b:1:2:participant;3\nversion=100000001"
	apache := votes.Notification{Vote: votes.Vote{Leader: 2, Zxid: 9, Epoch: 1}, Round: 1}
	paddock := votes.Notification{Role: ensemble.Leading, Vote: apache.Vote, Round: 2, Trailer: votes.Trailer{Paddock: true}}
	f.Add(slices.Concat(hello{2, []string{"0.0.0.0:2"}}.encode(), frame(apache.Append(nil, "")), frame(apache.Append(nil, "")[:28])))
	f.Add(slices.Concat(hello{2, []string{"a:2", "[::1]:2"}}.encode(), frame(paddock.Append(nil, members))))
	f.Fuzz(func(t *testing.T, stream []byte) {
		testkit.CheckAllocations(t, len(stream))
		in := bytes.NewReader(stream)
		h, err := readHello(in)
		if err != nil || h.id == 1 {
			return
		}
		if again, err := readHello(bytes.NewReader(h.encode())); h.addrs != nil && (err != nil || !reflect.DeepEqual(h, again)) {
			t.Fatalf("%+v came back as %+v (%v)", h, again, err)
		}
		for _, addr := range h.callBackAddrs(&net.TCPAddr{IP: net.IPv6loopback}) {
			if host, _, _ := net.SplitHostPort(addr); ensemble.IsWildcard(host) {
				t.Fatalf("%s would be dialled", addr)
			}
		}

		cfg := ensemble.Config{ID: 1, Tick: time.Second, SyncLimit: 5, Reconfigurable: true, Members: ensemble.Members{{ID: 1}, {ID: 2}, {ID: 3}}}
		e := election.New(cfg, true, func(_ int64, answer []byte) {
			if _, err := votes.ParseNotification(answer); err != nil {
				t.Fatalf("the answer %x: %v", answer, err)
			}
		}, slog.New(slog.DiscardHandler))
		e.Look(ensemble.Position{AcceptedEpoch: 1, CurrentEpoch: 1, Last: 5})
		e.Reachable(h.id, true)
		for msg, err := readFrame(in, maxMessage); err == nil; msg, err = readFrame(in, maxMessage) {
			if n, err := votes.ParseNotification(msg); err == nil {
				if again, err := votes.ParseNotification(n.Append(nil, members)); err != nil || again != n {
					t.Fatalf("%+v came back as %+v (%v)", n, again, err)
				}
			}
			e.Receive(h.id, msg)
			e.Poll()
			e.VoterStates()
		}
	})
}
