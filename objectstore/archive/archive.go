// Package archive keeps a server's history in a bucket, and brings it back.
//
//	timelines/<n>.json                  one unbroken history begins
//	<n>/heartbeat.json                  "complete up to this zxid at this time"
//	<n>/snapshots/<zxid>-<id>.zst
//	<n>/logs/<after-zxid>-<last-zxid>.zst
//	init.json, retired.json             an operator's marks
//
// Invariants: only committed history is stored. Objects never change, bar the
// heartbeat, so the listing is the index and overlaps do no harm. Creating a
// timeline's record is the one conditional write. An error never means "empty".
package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/paddock-zk/paddock/objectstore"
)

// formatVersion is in every record and object.
const formatVersion = 1

var (
	// ErrNoTimeline means that the bucket was listed and has no timeline.
	ErrNoTimeline = errors.New("no timeline")
	// ErrDamaged means that the bucket answered, but not with what was stored.
	ErrDamaged = objectstore.ErrDamaged
	// ErrTooNew means that a later release wrote in a format unknown to this one.
	ErrTooNew = errors.New("written by a later Paddock")
)

// Archive is a bucket, or one prefix of it. It is safe for concurrent use.
type Archive struct {
	store    objectstore.Store
	spoolDir string
}

// New returns the archive in store. Objects are compressed into unnamed files
// in spoolDir before they are uploaded.
func New(store objectstore.Store, spoolDir string) *Archive { return &Archive{store, spoolDir} }

// String returns the bucket's URL.
func (a *Archive) String() string { return a.store.String() }

// Zxid is a transaction id that is written in hex, as ZooKeeper's tools write it.
// As a JSON number it would lose digits in many readers.
type Zxid int64

func (z Zxid) String() string { return fmt.Sprintf("%#x", int64(z)) }

// MarshalText implements [encoding.TextMarshaler].
func (z Zxid) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (z *Zxid) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 0, 64)
	*z = Zxid(n)
	return err
}

// decode reads the version first, as a later format may reshape the rest.
func decode(name string, text []byte, into any) error {
	var probe struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(text, &probe)
	switch {
	case err != nil:
	case probe.Version > formatVersion:
		return fmt.Errorf("%s was %w (format version %d): run that release", name, ErrTooNew, probe.Version)
	case probe.Version < 1:
		err = errors.New("it has no version")
	default:
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrDamaged, name, err)
	}
	return nil
}

func encode(record any) []byte {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err) // Our records hold only strings, numbers and times.
	}
	return append(text, '\n')
}

func (a *Archive) getRecord(ctx context.Context, key string, into any) error {
	const maxRecordSize = 1 << 20
	body, err := a.store.Get(ctx, key)
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxRecordSize))
	if err != nil {
		return err
	}
	return decode(key, text, into)
}

func (a *Archive) putRecord(ctx context.Context, key string, record any) error {
	text := encode(record)
	return a.store.Put(ctx, key, bytes.NewReader(text), int64(len(text)))
}
