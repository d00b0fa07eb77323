// Package inspect says where the bytes of a snapshot, a log or a bucket are, with no server.
package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/archive"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txlog"
	"github.com/paddock-zk/paddock/internal/usage"
	"github.com/paddock-zk/paddock/wal"
)

const (
	labelMagic = "\x50\x2a\x4d\x18" // It leads a bucket's object, and zstd skips it.
	zstdMagic  = "\x28\xb5\x2f\xfd"
	// maxZstdWindow bounds the memory that a frame's header can ask for, as a restore does.
	maxZstdWindow = 128 << 20
)

// Report has a Tree or a Log. Programs read its JSON.
type Report struct {
	Tree *Tree `json:"tree,omitempty"`
	Log  *Log  `json:"log,omitempty"`
	// Subtrees count znodes in a tree, and writes in a log.
	Subtrees []usage.Subtree `json:"subtrees"`
}

// Tree describes a snapshot, or a bucket's tip.
type Tree struct {
	Zxid       txlog.ID `json:"zxid,omitempty"` // Not every snapshot of Apache's says.
	Znodes     int      `json:"znodes"`
	Ephemerals int      `json:"ephemerals"`
	Sessions   int      `json:"sessions"`
}

// Log describes a run of transactions.
type Log struct {
	Transactions int            `json:"transactions"`
	Types        map[string]int `json:"types"`
	FirstZxid    txlog.ID       `json:"firstZxid,omitempty"`
	LastZxid     txlog.ID       `json:"lastZxid,omitempty"`
	FirstTime    time.Time      `json:"firstTime,omitzero"`
	LastTime     time.Time      `json:"lastTime,omitzero"`
	// Damage says why it could not be read to its end.
	Damage string `json:"damage,omitempty"`
}

// File reads a snapshot or a log, as it lies on a disk or in a bucket. Its first bytes say which.
func File(ctx context.Context, r io.Reader, tally *usage.Tally) (Report, error) {
	in := bufio.NewReader(r)
	if magic := peek(in); magic == labelMagic || magic == zstdMagic {
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return Report{}, err
		}
		defer decoder.Close()
		in = bufio.NewReader(decoder)
	}
	if _, err := in.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return Report{}, err
	}
	switch magic := peek(in); {
	case magic == "ZKLG":
		return readLog(ctx, in, tally)
	case magic == "age-":
		return Report{}, errors.New("it is encrypted; decrypt it with 'age -d', or read the whole bucket with --config")
	case magic != "ZKSN" && magic[:2] != "\x1f\x8b" && magic[:2] != "\x82S":
		return Report{}, errors.New("it is no snapshot and no log; to read the bucket of a zoo.cfg, give --config")
	}
	read, err := image.ReadUnnamed(in, math.MaxInt64)
	if err != nil {
		return Report{}, err
	}
	return describe(read.Tree, tally), nil
}

// peek returns four bytes, with zeros for those that are missing.
func peek(in *bufio.Reader) string {
	var magic [4]byte
	start, _ := in.Peek(len(magic)) // An error comes again at the next read.
	copy(magic[:], start)
	return string(magic[:])
}

// Bucket restores the newest timeline in memory.
func Bucket(ctx context.Context, a *archive.Archive, tally *usage.Tally) (Report, error) {
	timeline, err := a.Latest(ctx)
	if err != nil {
		return Report{}, err
	}
	var loader image.Loader
	if _, err := a.Restore(ctx, timeline, &loader); err != nil {
		return Report{}, err
	}
	return describe(loader.Tree, tally), nil
}

func describe(t *tree.Tree, tally *usage.Tally) Report {
	view := t.Freeze()
	found := &Tree{Zxid: txlog.ID(view.Zxid), Sessions: len(view.Sessions)}
	for path, node := range view.Nodes() {
		found.Znodes++
		if node.IsEphemeral() {
			found.Ephemerals++
		}
		if path == "" {
			path = "/"
		}
		tally.Add(path, len(node.Data))
	}
	return Report{Tree: found, Subtrees: tally.Largest()}
}

func readLog(ctx context.Context, r io.Reader, tally *usage.Tally) (Report, error) {
	found, records := &Log{Types: map[string]int{}}, wal.NewReader(r, 0)
	for ctx.Err() == nil {
		record, err := records.Next()
		if _, isDamage := errors.AsType[*wal.DamageError](err); isDamage {
			found.Damage = err.Error()
			break
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Report{}, err
		}
		entry, err := txlog.Decode(record, false)
		if err != nil {
			return Report{}, err
		}
		found.add(entry, tally)
	}
	return Report{Log: found, Subtrees: tally.Largest()}, ctx.Err()
}

func (l *Log) add(entry txlog.Entry, tally *usage.Tally) {
	l.Transactions++
	if l.Transactions == 1 {
		l.FirstZxid, l.FirstTime = entry.Zxid, entry.Time
	}
	l.LastZxid, l.LastTime = entry.Zxid, entry.Time
	l.Types[entry.Type]++
	for _, change := range entry.Changes {
		if change.DataLength != nil {
			tally.Add(change.Path, *change.DataLength)
		} else if change.Type != "check" {
			tally.Add(change.Path, 0)
		}
	}
}

// Err returns nil if the report covers the whole file.
func (r Report) Err() error {
	if r.Log != nil && r.Log.Damage != "" {
		return fmt.Errorf("only the start of the log was counted: %s; 'paddock log --data-dir' reads past damage", r.Log.Damage)
	}
	return nil
}

// Print writes a summary and a table.
func (r Report) Print(out io.Writer) error {
	if t := r.Tree; t != nil {
		if t.Zxid != 0 {
			fmt.Fprintln(out, "Zxid:", t.Zxid)
		}
		fmt.Fprintf(out, "Znodes: %d\nEphemerals: %d\nSessions: %d\n\n", t.Znodes, t.Ephemerals, t.Sessions)
		return usage.Print(out, "ZNODES", r.Subtrees)
	}
	l := r.Log
	fmt.Fprintln(out, "Transactions:", l.Transactions)
	for _, name := range txlog.TypeNames() {
		if l.Types[name] > 0 {
			fmt.Fprintf(out, "  %s: %d\n", name, l.Types[name])
		}
	}
	if l.Transactions > 0 {
		fmt.Fprintf(out, "First: %s at %s\nLast: %s at %s\n", l.FirstZxid, l.FirstTime.Format(txlog.TimeLayout), l.LastZxid, l.LastTime.Format(txlog.TimeLayout))
	}
	fmt.Fprintln(out)
	return usage.Print(out, "WRITES", r.Subtrees)
}
