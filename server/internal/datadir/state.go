package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

const (
	stateName    = "paddock.json"
	stateVersion = 1
)

// State is what a directory knows of itself that Apache's files cannot hold.
type State struct {
	Version int `json:"version"`
	// Floor is the zxid up to which the logs may have holes or uncommitted records.
	Floor int64 `json:"floor,string"`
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
	err := vfs.WriteAtomically(d.Snapshots, stateName, func(w io.Writer) error { return json.NewEncoder(w).Encode(next) })
	if err == nil {
		d.state = next
	}
	return err
}

func (d *Dir) readOwnFiles() (err error) {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	if d.state, err = d.readState(); err != nil {
		return err
	}
	switch d.mark, err = readMark(d.Logs); {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, errBadMark):
		d.log.Warn("ignoring a damaged file; the logs will be read as strictly as Apache's", "file", d.Logs.Path(markName))
	default:
		return err
	}
	return d.checkLogsPresent()
}

// checkLogsPresent tells a lost dataLogDir from one that has no logs yet.
func (d *Dir) checkLogsPresent() error {
	logs, logErr := wal.List(d.Logs)
	snapshots, snapshotErr := snapshot.List(d.Snapshots)
	if err := errors.Join(logErr, snapshotErr); err != nil || len(logs) > 0 || len(snapshots) == 0 || d.state.Version == 0 {
		return err
	}
	return fmt.Errorf("%s has lost its logs, so the snapshots may be stale: put the logs back, or correct dataLogDir; %s",
		d.Logs.Path(""), d.LastResort(fmt.Sprintf("to restore from a bucket, move %s aside; to serve the newest snapshot as it is, delete %s",
			d.Snapshots.Path(""), d.Snapshots.Path(stateName))))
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
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	switch {
	case s.Version > stateVersion: // Its other fields need not parse.
		return s, tooNew(dir.Path(stateName), s.Version)
	case err != nil:
		return s, fmt.Errorf("read %s: %w: %s", dir.Path(stateName), err, d.LastResort("it holds no znodes, so if it is damaged, delete it"))
	}
	return s, nil
}

func tooNew(path string, version int) error {
	return fmt.Errorf("%s has format version %d, from a later Paddock: run that release", path, version)
}
