package tree

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"math"
	"net/http"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file turns a tree into a snapshot, and a snapshot and the records
// after it back into a tree.

// WriteSnapshot writes v as a snapshot. Apache reads the digest only if it has digests
// turned on, and fails on it otherwise, so withDigest follows that setting.
func WriteSnapshot(w io.Writer, c snapshot.Compression, v *View, withDigest bool) error {
	header, nodes := contents(v)
	return snapshot.Write(w, c, header, nodes, snapshot.Trailer{Zxid: v.Zxid, Digest: v.Digest, HasDigest: withDigest})
}

// WriteSnapshotBody writes v as a leader sends it.
func WriteSnapshotBody(w io.Writer, v *View) error {
	header, nodes := contents(v)
	return snapshot.WriteBody(w, header, nodes)
}

func contents(v *View) (snapshot.Header, iter.Seq[snapshot.Node]) {
	header := snapshot.Header{Sessions: v.Sessions, Verifiers: v.Verifiers, ACLs: map[int64][]snapshot.ACL{}}
	ids := map[acl.List]int64{}
	for list := range v.nodes.ACLs() {
		ids[list] = int64(len(ids) + 1)
		entries := []snapshot.ACL{}
		for entry := range list.All() {
			entries = append(entries, snapshot.ACL(entry))
		}
		header.ACLs[ids[list]] = entries
	}
	return header, func(yield func(snapshot.Node) bool) {
		for path, n := range v.Nodes() {
			if !yield(snapshot.Node{Path: path, Data: n.Data, ACL: ids[n.ACL], Stat: snapshot.Stat(n.Stat)}) {
				return
			}
		}
	}
}

// Loader builds a tree from a snapshot and the records that follow it.
type Loader struct {
	Tree *Tree
	// Records and Bytes measure what was replayed over the snapshot.
	Records, Bytes int
	// Mismatch is the first zxid whose recorded digest was not the tree's, or 0.
	Mismatch int64

	fuzzyUntil int64 // Digests mean nothing before this zxid.
	// contradicted means that the snapshot fails its own digest, and that no record's digest has held since.
	contradicted bool
	// overflowed means that a leader has let a sequence counter wrap, and that no record's digest has held since.
	overflowed bool
	txn        txn.Txn
	outcome    Outcome
}

// LoadSnapshot starts afresh from the snapshot that is named for last.
func (l *Loader) LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error {
	*l = Loader{}
	b, trailer, err := buildFrom(r, c)
	if err != nil {
		return err
	}
	l.Tree = b.Finish(last)
	l.readTrailer(trailer, b.newest)
	return nil
}

// LoadBody starts afresh from a leader's tree, which holds all up to last and
// perhaps parts of what follows. Nothing says how much, so no digest is checked.
func (l *Loader) LoadBody(r *bufio.Reader, last int64) error {
	b, err := build(func(b *snapshotBuilder) error { return snapshot.ReadBody(r, b.begin, b.queue) })
	if err != nil {
		return err
	}
	*l = Loader{Tree: b.Finish(last), fuzzyUntil: math.MaxInt64}
	return nil
}

// Apply replays the next record.
func (l *Loader) Apply(record wal.Record) error {
	if err := l.txn.Decode(record); err != nil {
		return fmt.Errorf("transaction %s: %w", zxid.Hex(record.Zxid()), err)
	}
	l.Tree.Apply(&l.txn, &l.outcome)
	l.Records, l.Bytes = l.Records+1, l.Bytes+len(record)
	if l.txn.HasDigest && l.txn.Zxid >= l.fuzzyUntil {
		l.compare(l.txn.Digest)
	}
	return nil
}

func (l *Loader) compare(digest uint64) {
	if digest == l.Tree.Digest() {
		l.contradicted, l.overflowed = false, false
	} else if l.overflowed = l.overflowed || overflowsACounter(&l.txn, l.Tree); !l.overflowed && l.Mismatch == 0 {
		l.Mismatch = l.Tree.Zxid()
	}
}

// Finish ends the replay. Unless an operator has said to trust a fuzzy snapshot,
// it fails as [Loader.CheckWhole] does, and names the word to give.
func (l *Loader) Finish(trustFuzzy bool, log *slog.Logger) error {
	switch fuzzy := l.CheckWhole(); {
	case fuzzy != nil && !trustFuzzy:
		return fmt.Errorf("%w; to take it as it is, set snapshot.trust.fuzzy=true", fuzzy)
	case fuzzy != nil:
		log.Warn("taking a snapshot as it is, since snapshot.trust.fuzzy is set; remove that setting now", "problem", fuzzy)
		// Some nodes carry the missing zxids, so they must not be issued again.
		spent := max(l.fuzzyUntil, l.Tree.Zxid()+1)
		l.Tree.Apply(&txn.Txn{Header: txn.Header{Zxid: spent}, Change: txn.Failure(proto.RuntimeInconsistency)}, &l.outcome)
	case l.Mismatch != 0: // Not fatal, as Apache can record a wrong digest.
		log.Warn("the tree's digest differs from the one recorded", "zxid", zxid.Hex(l.Mismatch))
	}
	return nil
}

// ReadUnnamedSnapshot loads a snapshot that has come without its file's name, and so
// takes its compression and its zxid from its bytes.
// Past maxBytes, as it comes or uncompressed, the error is an [http.MaxBytesError].
func ReadUnnamedSnapshot(r io.Reader, maxBytes int64) (UnnamedSnapshot, error) {
	in, compression := bufio.NewReader(http.MaxBytesReader(nil, io.NopCloser(r), maxBytes)), snapshot.Plain
	switch magic, _ := in.Peek(2); string(magic) { // An error comes again at the next read.
	case "\x1f\x8b":
		compression = snapshot.Gzip
	case "\x82S":
		compression = snapshot.Snappy
	}
	plain, err := compression.NewReader(in)
	if err != nil {
		return UnnamedSnapshot{}, fmt.Errorf("%w at byte 0", err)
	}
	b, trailer, err := buildFrom(http.MaxBytesReader(nil, io.NopCloser(plain), maxBytes), snapshot.Plain)
	if err != nil {
		return UnnamedSnapshot{}, err
	}
	return UnnamedSnapshot{b.Finish(cmp.Or(trailer.Zxid, b.newest)), trailer, b.lacksAnACL}, nil
}
