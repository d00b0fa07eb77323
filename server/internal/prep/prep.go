// Package prep is the chain's second stage: it judges a write against the tree
// plus the proposals in flight, and turns it into a transaction.
//
// Invariant: every write takes one zxid, a refused one too, and its transaction
// cannot fail when applied. Checks run in Apache's order, since clients see the
// first that fails.
package prep

import (
	"log/slog"
	"math"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/wal"
)

// Prep reads its tree and never changes it. It is not safe for concurrent use.
type Prep struct {
	// OverQuota, if set, is told the path of each quota that refuses a write.
	OverQuota func(path string)
	// MayNameAuthors, if set, reports whether every member takes an author's trailer. It is asked about once a second.
	MayNameAuthors func() bool

	cfg         config.Tree
	log         *slog.Logger
	tree        *tree.Tree
	outstanding *tree.Outstanding
	zxid        int64
	authors     authors
	naming      naming        // Of the transaction in hand.
	reconfig    *reconfigurer // Nil while reconfig is disabled.

	maxFrame, maxRecord int
	records             []byte
	quotaWarned         time.Time
}

// New returns a Prep whose first transaction follows t's last.
func New(cfg config.Tree, maxFrame int, t *tree.Tree, log *slog.Logger) *Prep {
	outstanding := tree.NewOutstanding(t)
	if cfg.EnforceQuota {
		outstanding.CountQuotas()
	}
	return &Prep{cfg: cfg, log: log, tree: t, outstanding: outstanding, zxid: t.Zxid(), maxFrame: maxFrame, maxRecord: MaxRecord(maxFrame)}
}

// MaxRecord returns the largest record that Apache, set as we are, can read.
func MaxRecord(maxFrame int) int {
	const minExtra = 1024
	return min(maxFrame+max(maxFrame, minExtra), math.MaxInt32)
}

// BeginEpoch makes the next transaction the first of a leader's epoch.
func (p *Prep) BeginEpoch(epoch int64) { p.zxid = max(p.zxid, zxid.Make(epoch, 0)) }

// Zxid returns the id of the last transaction prepared.
func (p *Prep) Zxid() int64 { return p.zxid }

// Origin says who sent a request, and when.
type Origin struct {
	Session int64
	Local   bool // The session need not be open here, unless it is to own an ephemeral.
	Who     *auth.Principal
	Proofs  []ensemble.Identity // They name the author, who is unknown without any. They must never change.
	TimeMs  int64
}

// DropRecords lets the memory of the records so far be used again.
func (p *Prep) DropRecords() { p.records = base.RecycleBytes(p.records) }

// Each method below fills x and returns its encoding, which is valid until
// [Prep.DropRecords]. The caller must propose it.

// Write prepares a client's request. The tree may keep its data, which must never change.
func (p *Prep) Write(x *txn.Txn, from Origin, req *proto.Request) wal.Record {
	p.begin(x, from, req.Xid)
	x.OwnsData = true
	switch req.Op {
	case proto.OpCloseSession:
		return p.closeSession(x)
	case proto.OpMulti:
		p.multi(x, from, req.Parts)
	case proto.OpCreateIfNotExists, proto.OpRemoveRecursive, proto.OpTryRemove:
		if p.multi(x, from, []proto.Request{*req}); x.Type == proto.OpMulti && x.Failed() {
			x.Change, x.Parts = x.Parts[0], nil
		}
	default:
		x.Change = p.judge(&x.Header, from, req, 0)
	}
	if record := p.finish(x); len(record) <= p.maxRecord {
		return record
	}
	p.refuseOversized(x)
	return p.finish(x)
}

// refuseOversized takes back a write that its auth ACLs expanded past maxRecord.
// Apache would log it and fail to restart.
func (p *Prep) refuseOversized(x *txn.Txn) {
	p.log.Warn("refused a write whose transaction is too large; split it, or raise jute.maxbuffer",
		"session", zxid.Hex(x.Session), "limit", p.maxRecord)
	p.outstanding.Rollback()
	x.Change, x.Parts = txn.Failure(proto.BadArguments), nil
}

// Refuse prepares the record of a write that could not be decoded.
func (p *Prep) Refuse(x *txn.Txn, from Origin, xid int32, code proto.Code) wal.Record {
	p.begin(x, from, xid)
	x.Change = txn.Failure(code)
	return p.finish(x)
}

// OpenSession prepares the start of a session.
func (p *Prep) OpenSession(x *txn.Txn, from Origin, timeout time.Duration, verifier string) wal.Record {
	p.authors.forget(from.Session)
	p.begin(x, Origin{Session: from.Session, TimeMs: from.TimeMs}, 0)
	x.Verifier = verifier
	x.Change = txn.Change{Type: proto.OpCreateSession, TimeoutMs: int32(timeout.Milliseconds())}
	p.outstanding.StageOpen(&x.Header)
	return p.finish(x)
}

// Reap prepares the removal of a spent container or TTL node. It returns nil if
// a write has given the node a new lease.
func (p *Prep) Reap(x *txn.Txn, path string, nowMs int64) wal.Record {
	if n, ok := p.outstanding.Get(path); !ok || !n.IsSpent(nowMs, p.cfg.SweepNeverUsed.Milliseconds()) {
		return nil
	}
	return p.own(x, nowMs, txn.Change{Type: proto.OpDeleteContainer, Path: path})
}

// SetIdentity prepares the server's own write of [tree.IdentityPath].
func (p *Prep) SetIdentity(x *txn.Txn, data []byte, nowMs int64) wal.Record {
	return p.own(x, nowMs, p.outstanding.IdentityChange(data))
}

func (p *Prep) own(x *txn.Txn, nowMs int64, change txn.Change) wal.Record {
	p.begin(x, Origin{TimeMs: nowMs}, 0)
	x.Change = change
	p.outstanding.Stage(&x.Header, &x.Change)
	return p.finish(x)
}

func (p *Prep) begin(x *txn.Txn, from Origin, xid int32) {
	p.outstanding.Begin()
	p.zxid = zxid.Next(p.zxid)
	*x = txn.Txn{Header: txn.Header{Session: from.Session, Cxid: xid, Zxid: p.zxid, TimeMs: from.TimeMs}}
	p.naming = p.nameAuthor(x, from.Proofs)
}

func (p *Prep) finish(x *txn.Txn) wal.Record {
	x.Digest = p.outstanding.Digest()
	x.HasDigest = p.cfg.Digest && (p.naming == named || p.naming == unnamed && x.Type != proto.OpError)
	return p.encode(x)
}

func (p *Prep) encode(x *txn.Txn) wal.Record {
	start := len(p.records)
	p.records = x.Append(p.records)
	return p.records[start:]
}

func (p *Prep) closeSession(x *txn.Txn) wal.Record {
	x.Type, x.Ephemerals = proto.OpCloseSession, p.outstanding.StageClose(&x.Header)
	if _, pathBytes := p.tree.MeasureEphemerals(x.Session); p.cfg.CloseSessionTxn && pathBytes <= p.maxRecord {
		if record := p.finish(x); len(record) <= p.maxRecord {
			return record
		}
	}
	// The list is optional. Without it, Apache would take a digest or a trailer for a list.
	x.Ephemerals, x.HasDigest, x.Author = nil, false, ""
	p.authors.forget(x.Session)
	return p.encode(x)
}
