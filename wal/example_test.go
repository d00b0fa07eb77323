package wal_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/paddock-zk/paddock/wal"
)

// tempDir is a [wal.Dir] for files that need not outlast a crash. A durable one
// would sync the header under another name, rename the file and sync the directory.
type tempDir string

func (d tempDir) Create(firstZxid int64) (wal.WritableFile, error) {
	f, err := os.Create(filepath.Join(string(d), wal.Name(firstZxid)))
	if err == nil {
		_, err = f.Write(wal.AppendHeader(nil))
	}
	return sparseFile{f}, err
}

func (tempDir) Synced(wal.Sync) error { return nil }

func (tempDir) Close() error { return nil }

type sparseFile struct{ *os.File }

func (f sparseFile) Reserve(size int64) { _ = f.Truncate(size) }

func ExampleWriter() {
	path, err := os.MkdirTemp("", "wal")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(path)

	w := wal.NewWriter(wal.Options{Preallocate: 1 << 20})
	w.Open(tempDir(path))
	for zxid := range uint64(3) {
		record := make(wal.Record, 32)
		binary.BigEndian.PutUint64(record[12:], zxid+1)
		w.Append(record)
	}
	w.Flush()
	batch, err := w.Commit(context.Background())
	fmt.Println("committed", batch.First, "to", batch.Last, errors.Join(err, w.Close()))

	f, err := os.Open(filepath.Join(path, wal.Name(1)))
	if err != nil {
		log.Panic(err)
	}
	defer f.Close()
	r := wal.NewReader(f, 0)
	for record, err := r.Next(); err == nil; record, err = r.Next() {
		fmt.Println("read", record.Zxid())
	}
	// Output:
	// committed 1 to 3 <nil>
	// read 1
	// read 2
	// read 3
}
