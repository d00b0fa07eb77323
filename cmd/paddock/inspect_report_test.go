package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// everyForm returns the logs and snapshots that create paths.
func everyForm(t testing.TB, paths ...string) [][]byte {
	state, log := tree.New(), wal.AppendHeader(nil)
	for i, path := range paths {
		x := txn.Txn{Header: txn.Header{Zxid: int64(i + 1)}, Change: txn.Change{
			Type: proto.OpCreate, Path: path, Data: make([]byte, 100), ACL: acl.Open, ParentCVersion: txn.NextCVersion,
		}}
		state.Apply(&x, new(tree.Outcome))
		log = wal.AppendRecord(log, x.Append(nil))
	}
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	files := [][]byte{log, encoder.EncodeAll(log, nil)}
	for _, compression := range []snapshot.Compression{snapshot.Plain, snapshot.Gzip, snapshot.Snappy} {
		var file bytes.Buffer
		if err := tree.WriteSnapshot(&file, compression, state.Freeze(), true); err != nil {
			t.Fatal(err)
		}
		files = append(files, file.Bytes())
	}
	return files
}

func TestEveryFormGivesTheSameSizes(t *testing.T) {
	for _, file := range everyForm(t, "/a", "/a/b") {
		report, err := reportOnFile(t.Context(), bytes.NewReader(file), &cli.UsageTally{Root: "/a"})
		memory := 0
		if report.Tree != nil {
			memory = tree.Footprint("/a", 100, proto.Persistent, true) + tree.Footprint("/a/b", 100, proto.Persistent, false)
		}
		if got := fmt.Sprint(report.Subtrees); err != nil || report.Err() != nil || got != fmt.Sprintf("[{/a 2 206 %d map[]}]", memory) {
			t.Errorf("%.4q gives %s, %v, %v", file, got, err, report.Err())
		}
		if report, err := reportOnFile(t.Context(), bytes.NewReader(file[:len(file)-20]), &cli.UsageTally{Root: "/"}); err == nil && report.Err() == nil {
			t.Errorf("%.4q passes though it is cut short", file)
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for text, why := range map[string]string{"": "no snapshot", "tickTime=2000": "--config", "age-encryption.org/v1": "encrypted"} {
		if _, err := reportOnFile(t.Context(), strings.NewReader(text), &cli.UsageTally{Root: "/"}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
