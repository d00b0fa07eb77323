package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/vfs"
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
	// Committed is a zxid that this server has served, for read-only mode. It may lag.
	Committed int64 `json:"committed,string,omitempty"`
	// Members is the membership that a reconfig has put in force, and NextMembers one that is pending.
	Members     string `json:"members,omitempty"`
	NextMembers string `json:"nextMembers,omitempty"`
}

// State returns the stored state.
func (d *Dir) State() State {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	return d.state
}

// UpdateState changes the stored state durably.
func (d *Dir) UpdateState(change func(*State)) error {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	next := d.state
	next.Version = stateVersion
	if change(&next); next == d.state {
		return nil
	}
	err := next.save(d.Snapshots)
	if err == nil {
		d.state = next
	}
	return err
}

func (s State) save(dir vfs.Dir) error {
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
	return vfs.WriteAtomically(dir, stateName, func(w io.Writer) error { return json.NewEncoder(w).Encode(fields) })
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

func (d *Dir) readOwnFiles() (err error) {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	if d.forgotten, err = nil, d.readStateAndMark(); errors.Is(err, ErrForgotten) {
		d.forgotten, err = err, nil
	}
	return err
}

func (d *Dir) readStateAndMark() (err error) {
	if d.state, err = d.readState(); err != nil {
		return err
	}
	switch d.mark, err = readMark(d.Logs); {
	case errors.Is(err, errBadMark):
		d.log.Warn("ignoring a damaged file; the logs will be read as strictly as Apache's", "file", d.Logs.Path(markName))
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return d.checkPair(err)
}

// LastResort returns the remedy for a directory that cannot be made whole, given a
// standalone server's. A member that went on from part of its disk would vote
// without writes that it has acknowledged.
func (d *Dir) LastResort(standalone string) string {
	if d.cfg.Ensemble == nil {
		return standalone
	}
	return "to give up this disk, move version-2 in dataDir and dataLogDir aside, and this server will recover from the others"
}

func (d *Dir) readState() (s State, err error) {
	dir := d.Snapshots
	text, err := fs.ReadFile(dir, stateName)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	_, checksum, err := splitChecksum(text)
	if err == nil && checksum.stored != nil && string(checksum.stored) != string(checksum.due) {
		err = fmt.Errorf("it has a bad checksum between byte 0 and byte %d", len(text))
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w at byte %d", err, syntax.Offset)
	} else if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("a misplaced %s at byte %d", mistyped.Value, mistyped.Offset)
	}
	switch {
	case s.Version > stateVersion: // Its other fields need not parse.
		return State{}, tooNew(dir.Path(stateName), s.Version)
	case err != nil:
		return State{}, fmt.Errorf("%w: read %s: %w: %s", ErrForgotten, dir.Path(stateName), err,
			d.LastResort("it holds no znodes, so if it is damaged, delete it"))
	}
	return s, nil
}

func tooNew(path string, version int) error {
	return fmt.Errorf("%s has format version %d, from a later Paddock: run that release", path, version)
}
