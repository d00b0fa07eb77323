package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/wal"
)

// This file says where the bytes of a snapshot, a log or a bucket are, with no server.

const (
	labelMagic = "\x50\x2a\x4d\x18" // It leads a bucket's object, and zstd skips it.
	zstdMagic  = "\x28\xb5\x2f\xfd"
	// maxZstdWindow bounds the memory that a frame's header can ask for, as a restore does.
	maxZstdWindow = 128 << 20
)

// inspectReport has a Tree or a Log. Programs read its JSON.
type inspectReport struct {
	Tree *treeReport `json:"tree,omitempty"`
	Log  *logReport  `json:"log,omitempty"`
	// Subtrees count znodes in a tree, and writes in a log.
	Subtrees []cli.SubtreeUsage `json:"subtrees"`
}

// treeReport describes a snapshot, or a bucket's tip.
type treeReport struct {
	Zxid       txlog.ID `json:"zxid,omitempty"` // Not every snapshot of Apache's says.
	Znodes     int      `json:"znodes"`
	Ephemerals int      `json:"ephemerals"`
	Sessions   int      `json:"sessions"`
}

// logReport describes a run of transactions.
type logReport struct {
	Transactions int            `json:"transactions"`
	Types        map[string]int `json:"types"`
	FirstZxid    txlog.ID       `json:"firstZxid,omitempty"`
	LastZxid     txlog.ID       `json:"lastZxid,omitempty"`
	FirstTime    time.Time      `json:"firstTime,omitzero"`
	LastTime     time.Time      `json:"lastTime,omitzero"`
	// Damage says why it could not be read to its end.
	Damage string `json:"damage,omitempty"`
}

// reportOnFile reads a snapshot or a log, as it lies on a disk or in a bucket. Its first bytes say which.
func reportOnFile(ctx context.Context, r io.Reader, tally *cli.UsageTally) (inspectReport, error) {
	in := bufio.NewReader(r)
	if magic := peekMagic(in); magic == labelMagic || magic == zstdMagic {
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return inspectReport{}, err
		}
		defer decoder.Close()
		in = bufio.NewReader(decoder)
	}
	if _, err := in.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return inspectReport{}, err
	}
	switch magic := peekMagic(in); {
	case magic == "ZKLG":
		return reportOnLog(ctx, in, tally)
	case magic == "age-":
		return inspectReport{}, errors.New("it is encrypted; decrypt it with 'age -d', or read the whole bucket with --config")
	case magic != "ZKSN" && magic[:2] != "\x1f\x8b" && magic[:2] != "\x82S":
		return inspectReport{}, errors.New("it is no snapshot and no log; to read the bucket of a zoo.cfg, give --config")
	}
	read, err := tree.ReadUnnamedSnapshot(in, math.MaxInt64)
	if err != nil {
		return inspectReport{}, err
	}
	return reportOnTree(read.Tree, tally), nil
}

// peekMagic returns four bytes, with zeros for those that are missing.
func peekMagic(in *bufio.Reader) string {
	var magic [4]byte
	start, _ := in.Peek(len(magic)) // An error comes again at the next read.
	copy(magic[:], start)
	return string(magic[:])
}

// reportOnBucket restores the newest timeline in memory.
func reportOnBucket(ctx context.Context, b *bucket.Bucket, tally *cli.UsageTally) (inspectReport, error) {
	timeline, err := b.Latest(ctx)
	if err != nil {
		return inspectReport{}, err
	}
	var loader tree.Loader
	if _, err := b.Restore(ctx, timeline, &loader); err != nil {
		return inspectReport{}, err
	}
	return reportOnTree(loader.Tree, tally), nil
}

func reportOnTree(t *tree.Tree, tally *cli.UsageTally) inspectReport {
	view := t.Freeze()
	found := &treeReport{Zxid: txlog.ID(view.Zxid), Sessions: len(view.Sessions)}
	for path, node := range view.Nodes() {
		found.Znodes++
		if node.IsEphemeral() {
			found.Ephemerals++
		}
		if path == "" {
			path = "/"
		}
		mode, _ := node.Mode()
		tally.AddZnode(path, len(node.Data), mode, node.CVersion != 0)
	}
	return inspectReport{Tree: found, Subtrees: tally.Largest()}
}

func reportOnLog(ctx context.Context, r io.Reader, tally *cli.UsageTally) (inspectReport, error) {
	found, records := &logReport{Types: map[string]int{}}, wal.NewReader(r, 0)
	for ctx.Err() == nil {
		record, err := records.Next()
		if _, isDamage := errors.AsType[*wal.DamageError](err); isDamage {
			found.Damage = err.Error()
			break
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return inspectReport{}, err
		}
		entry, err := txlog.Decode(record, false)
		if err != nil {
			return inspectReport{}, err
		}
		found.add(entry, tally)
	}
	return inspectReport{Log: found, Subtrees: tally.Largest()}, ctx.Err()
}

func (l *logReport) add(entry txlog.Entry, tally *cli.UsageTally) {
	l.Transactions++
	if l.Transactions == 1 {
		l.FirstZxid, l.FirstTime = entry.Zxid, entry.Time
	}
	l.LastZxid, l.LastTime = entry.Zxid, entry.Time
	l.Types[entry.Type]++
	for _, change := range entry.Changes {
		if change.DataLength != nil {
			tally.AddWrite(change.Path, *change.DataLength)
		} else if change.Type != "check" {
			tally.AddWrite(change.Path, 0)
		}
	}
}

// Err returns nil if the report covers the whole file.
func (r inspectReport) Err() error {
	if r.Log != nil && r.Log.Damage != "" {
		return fmt.Errorf("only the start of the log was counted: %s; 'paddock log --data-dir' reads past damage", r.Log.Damage)
	}
	return nil
}

// Print writes a summary and a table.
func (r inspectReport) Print(out io.Writer) error {
	if t := r.Tree; t != nil {
		if t.Zxid != 0 {
			fmt.Fprintln(out, "Zxid:", t.Zxid)
		}
		fmt.Fprintf(out, "Znodes: %d\nEphemerals: %d\nSessions: %d\n\n", t.Znodes, t.Ephemerals, t.Sessions)
		return cli.PrintUsage(out, "ZNODES", r.Subtrees)
	}
	l := r.Log
	fmt.Fprintln(out, "Transactions:", l.Transactions)
	for _, name := range txlog.TypeNames() {
		if l.Types[name] > 0 {
			fmt.Fprintf(out, "  %s: %d\n", name, l.Types[name])
		}
	}
	if l.Transactions > 0 {
		fmt.Fprintf(out, "First: %s at %s\nLast: %s at %s\n", l.FirstZxid, base.FormatTime(l.FirstTime), l.LastZxid, base.FormatTime(l.LastTime))
	}
	fmt.Fprintln(out)
	return cli.PrintUsage(out, "WRITES", r.Subtrees)
}
