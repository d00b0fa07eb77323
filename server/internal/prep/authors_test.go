package prep

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/wal"
)

func proofsOf(host int) []ensemble.Identity {
	return []ensemble.Identity{{Scheme: "ip", ID: fmt.Sprint("10.0.0.", host)}, {Scheme: "digest", ID: "alice:aGFzaA=="}}
}

// randomAuthors returns a log in which a few sessions keep changing hands, and who wrote each record.
func randomAuthors(r *rig, random *rand.Rand) (log []wal.Record, want []string) {
	const sessions = 3
	var proofs [sessions + 1][]ensemble.Identity
	for range 400 {
		r.from.Session = 1 + random.Int64N(sessions)
		if random.IntN(4) == 0 {
			proofs[r.from.Session] = [][]ensemble.Identity{nil, auth.ServerProofs(), proofsOf(1), proofsOf(2), proofsOf(2)[:1]}[random.IntN(5)]
		}
		r.from.Proofs = proofs[r.from.Session]
		r.from.TimeMs += []int64{0, 0, 1, 5, 5, 5, 400, -300}[random.IntN(8)]
		author := new(auth.Author(r.from.Proofs))
		x := new(txn.Txn)
		if random.IntN(8) == 0 {
			r.hold(r.prep.OpenSession(x, r.from, time.Second, ""))
		} else {
			x = r.propose([]proto.Request{
				createWith("/a", ""), setData("/a", "x", -1), on(proto.OpDelete, "/a", -1), create("/e", proto.Ephemeral, open),
				multi(setData("/a", "y", -1), setData("/a", "z", -1)), {Op: proto.OpCloseSession},
			}[random.IntN(6)])
		}
		if r.from.Proofs == nil || !x.CanCarryAuthor() {
			author = nil
		}
		log, want = append(log, r.inFlight[0]), append(want, author.String())
		r.commitAll()
	}
	return log, want
}

func TestEveryAuthorIsNamedAndNoneWronglyWhateverApacheDrops(t *testing.T) {
	for seed := range uint64(40) {
		random, cfg := rand.New(rand.NewPCG(seed, 0)), everything
		cfg.Digest, cfg.CloseSessionTxn = seed%4 != 1, seed%4 != 2
		log, want := randomAuthors(newRig(t, cfg), random)
		var whole, rewritten txn.Authors
		for i, record := range log {
			if got := whole.Next(record).String(); got != want[i] {
				t.Fatalf("seed %d: record %d is by %s, want %s", seed, i, got, want[i])
			}
			var x txn.Txn
			if err := x.Decode(record); err != nil {
				t.Fatal(err)
			}
			switch random.IntN(4) {
			case 0: // Apache keeps whatever stands for a digest,
				record = record[:len(record)-len(x.Author)]
			case 1: // unless it has digests off.
				x.Author, x.HasDigest = "", false
				record = x.Append(nil)
			}
			if got := rewritten.Next(record); got != nil && got.String() != want[i] {
				t.Fatalf("seed %d: rewritten, record %d is by %s, want %s", seed, i, got, want[i])
			}
		}
	}
}

func TestASessionNamesItsAuthorOnceASecondAndOnlyIfEveryMemberTakesThat(t *testing.T) {
	for allowed, want := range map[bool]int{true: 3, false: 0} {
		r, trailers := newRig(t, everything), 0
		r.prep.MayNameAuthors = func() bool { return allowed }
		for r.from.TimeMs = 2000; r.from.TimeMs < 5000; r.from.TimeMs += 10 {
			r.from.Proofs = proofsOf(1)
			if r.propose(createWith("/a", "")); bytes.Contains(r.inFlight[0], []byte("alice")) {
				trailers++
			}
			r.commitAll()
		}
		if trailers != want {
			t.Errorf("allowed %t: %d trailers, want %d", allowed, trailers, want)
		}
	}
}

// Each write is prepared and applied, at 200,000 a second by the transactions' clock.
func BenchmarkAuthors(b *testing.B) {
	for _, sessions := range []int{1, 1000} {
		for _, isNamed := range []bool{false, true} {
			b.Run(fmt.Sprintf("sessions=%d/named=%t", sessions, isNamed), func(b *testing.B) {
				r := newRig(b, everything)
				r.prep.MayNameAuthors = func() bool { return isNamed }
				r.expect(proto.OK, createWith("/a", ""))
				proofs := make([][]ensemble.Identity, sessions)
				for i := range proofs {
					r.openSession(int64(i + 1))
					proofs[i] = proofsOf(i % 256)
				}
				var x txn.Txn
				var outcome tree.Outcome
				req, size := setData("/a", string(make([]byte, 100)), -1), 0
				for i := 0; b.Loop(); i++ {
					r.from.Session, r.from.Proofs, r.from.TimeMs = int64(i%sessions+1), proofs[i%sessions], int64(2000+i/200)
					size += len(r.prep.Write(&x, r.from, &req))
					r.tree.Apply(&x, &outcome)
					r.prep.DropRecords()
				}
				b.ReportMetric(float64(size)/float64(b.N), "logged-B/op")
			})
		}
	}
}
