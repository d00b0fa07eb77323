package chain

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/wal"
)

func TestAWrongDigestStopsAReplicaOnlyIfAPaddockLeaderRecordedIt(t *testing.T) {
	for name, c := range map[string]struct {
		digestEnabled string
		epoch         int64
		want          error
	}{
		"in an epoch with authors": {"true", 1, ErrDiverged},
		"in an epoch without":      {"true", 2, nil},
		"with digests turned off":  {"false", 1, nil},
	} {
		cfg, _, err := config.Parse(config.FromMap("a test", map[string]string{"dataDir": "/data", "clientPort": "2181", "digest.enabled": c.digestEnabled}))
		if err != nil {
			t.Fatal(err)
		}
		state := NewState(tree.New(), new(metrics.Chain))
		refusal := func(z int64, digest uint64, author string) wal.Record {
			x := txn.Txn{Header: txn.Header{Session: 1, Zxid: z}, Change: txn.Failure(proto.NoNode), Digest: digest, HasDigest: true, Author: author}
			return x.Append(nil)
		}
		r, right := NewReplica(&cfg, state, session.HistoryOf(name), false, slog.New(slog.DiscardHandler)), state.tree.Digest()
		err = r.Apply([]wal.Record{refusal(zxid.Make(1, 1), right, new(txn.Author).Trailer()), refusal(zxid.Make(c.epoch, 2), right+1, "")})
		if !errors.Is(err, c.want) || r.answers() != (c.want == nil) {
			t.Errorf("%s, the error is %v, and whether it answers is %t", name, err, r.answers())
		}
	}
}
