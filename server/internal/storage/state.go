package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	stateName     = "paddock.json"
	stateVersion  = 1
	checksumField = "checksum"
)

// State is what a directory knows of itself that Apache's files cannot hold.
type State struct {
	Version int `json:"version"`
	// Floor is the zxid up to which the logs may have holes or uncommitted records.
	Floor int64 `json:"floor,string"`
	// Pair is a random id that the sync mark has too, if it is this directory's.
	Pair int64 `json:"pair,string,omitempty"`
	// Identity is a copy of the identity znode, for when the tree cannot be read.
	Identity string `json:"identity,omitempty"`
	// SupersededIn is the bucket in which a later timeline replaced this history.
	SupersededIn string `json:"supersededIn,omitempty"`

	// History is the id of the history that the files hold, if it has one.
	History ensemble.HistoryID `json:"history,string,omitempty"`
	// Standalone is set if a standalone server ran here last. All that it logged is committed.
	Standalone bool `json:"standalone,omitempty"`

	// The rest are a member's. Trust is "recovering", "founding" or "intact"; if
	// it is unset, the disk is intact from its first promise on.
	Trust string `json:"trust,omitempty"`
	// SupersededBy is the timeline for which this disk's last history was set aside.
	SupersededBy int32 `json:"supersededBy,omitempty"`
	// Forking is the id of a timeline that this server may have created.
	Forking string `json:"forking,omitempty"`
	// AcceptedEpoch and CurrentEpoch are what Apache's two files have reached. They may lag, but never lead.
	AcceptedEpoch int64 `json:"acceptedEpoch,omitempty"`
	CurrentEpoch  int64 `json:"currentEpoch,omitempty"`
	// Committed is a zxid that this server has served. It may lag.
	Committed int64 `json:"committed,string,omitempty"`
	// Members is the membership that a reconfig has put in force, and NextMembers one that is pending.
	Members     string `json:"members,omitempty"`
	NextMembers string `json:"nextMembers,omitempty"`
	// Verifiers is the ids of the other members that can check a random session password, separated by spaces.
	Verifiers string `json:"verifiers,omitempty"`
}

// State returns the stored state.
func (d *Dir) State() State {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	return d.state
}

func (s State) save(dir vfs.Dir, name string) error {
	s.Version = stateVersion
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	fields, checksum, err := splitChecksum(text)
	if err != nil {
		return err
	}
	fields[checksumField] = checksum.due
	if text, err = json.Marshal(fields); err != nil {
		return err
	}
	return vfs.WriteFile(dir, name, append(text, '\n'))
}

type checksums struct{ stored, due json.RawMessage }

// splitChecksum works on the fields as they are written, so that it covers those of a later release too.
func splitChecksum(text []byte) (fields map[string]json.RawMessage, c checksums, err error) {
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, c, err
	}
	c.stored = fields[checksumField]
	delete(fields, checksumField)
	covered, err := json.Marshal(fields)
	c.due = fmt.Append(nil, crc32.ChecksumIEEE(covered))
	return fields, c, err
}

func (d *Dir) readState() (State, error) {
	text, err := fs.ReadFile(d.Snapshots, stateName)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	}
	if err != nil {
		return State{}, err
	}
	path := d.Snapshots.Path(stateName)
	s, err := parseState(text)
	switch {
	case s.Version > stateVersion: // Its other fields need not parse.
		return State{}, tooNew(path, s.Version)
	case err != nil:
		return State{}, fmt.Errorf("%w: read %s: %w: %s", ErrStateLost, path, withOffset(err),
			d.LastResort("it holds no znodes, so if it is damaged, delete it"))
	}
	return s, nil
}

// parseState returns the fields that it could read, even with an error.
func parseState(text []byte) (s State, err error) {
	_, checksum, err := splitChecksum(text)
	if err != nil {
		return s, err
	}
	if checksum.stored != nil && string(checksum.stored) != string(checksum.due) {
		return s, fmt.Errorf("it has a bad checksum between byte 0 and byte %d", len(text))
	}
	err = json.Unmarshal(text, &s)
	return s, err
}

// withOffset makes an error of package json say where in the file it arose.
func withOffset(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%w at byte %d", err, syntax.Offset)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("a misplaced %s at byte %d", mistyped.Value, mistyped.Offset)
	}
	return err
}
