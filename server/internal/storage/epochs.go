package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

const (
	acceptedEpochName = "acceptedEpoch"
	currentEpochName  = "currentEpoch"
	// updatingEpochName is ZooKeeper 3.4's marker of a sync that it had not finished.
	updatingEpochName = "updatingEpoch"
)

// Epochs is the contents of a member's acceptedEpoch and currentEpoch files.
type Epochs struct {
	Accepted int64 // It follows no leader of an earlier epoch.
	Current  int64 // Its history is that of this epoch's leader.
}

// LoadEpochs reads the epochs of a history that ends at last. A standalone
// server's directory has no such files, and gets them here.
func (d *Dir) LoadEpochs(last int64) (Epochs, error) {
	stored, err := d.readEpochs()
	if err != nil {
		return Epochs{}, err
	}
	accepted, current, logged := stored.Accepted, stored.Current, zxid.Epoch(last)
	_, err = fs.Stat(d.Snapshots, updatingEpochName)
	hasMarker := err == nil
	// Without the marker, a log that is ahead is a sync that was never acknowledged.
	if current == noEpoch || hasMarker {
		current = max(current, logged)
	}
	epochs := Epochs{Accepted: max(accepted, current, logged), Current: current}
	if err := d.SaveEpochs(stored, epochs); err != nil || !hasMarker {
		return epochs, err
	}
	return epochs, vfs.RemoveDurably(d.Snapshots, updatingEpochName)
}

// noEpoch stands for a file that has never been written.
const noEpoch = -1

// NoEpochs is what a directory holds once its files have been set aside.
var NoEpochs = Epochs{noEpoch, noEpoch}

// readEpochs checks the two files, which have no checksum, against each other and their copy.
func (d *Dir) readEpochs() (e Epochs, err error) {
	state := d.State()
	if e.Current, err = d.readEpoch(currentEpochName, state.CurrentEpoch); err != nil {
		return e, err
	}
	if e.Accepted, err = d.readEpoch(acceptedEpochName, state.AcceptedEpoch); err != nil {
		return e, err
	}
	if e.Accepted != noEpoch && e.Accepted < e.Current {
		return e, d.badEpoch(acceptedEpochName, fmt.Sprintf("holds %d, which is behind the %d in %s",
			e.Accepted, e.Current, d.Snapshots.Path(currentEpochName)))
	}
	return e, nil
}

func (d *Dir) readEpoch(name string, reached int64) (int64, error) {
	text, err := fs.ReadFile(d.Snapshots, name)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && reached == 0:
		return noEpoch, nil
	case missing:
		return 0, d.badEpoch(name, fmt.Sprint("is missing, but had reached ", reached))
	case err != nil:
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	if err != nil || int64(epoch) < reached {
		return 0, d.badEpoch(name, fmt.Sprintf("holds %.40q, but should hold an epoch of %d or more", text, reached))
	}
	return int64(epoch), nil
}

func (d *Dir) badEpoch(name, problem string) error {
	return fmt.Errorf("%w: %s %s: put it back from a copy; %s", ErrStateLost, d.Snapshots.Path(name), problem, d.LastResort(""))
}

// SaveEpochs durably stores the epochs that differ from those before.
func (d *Dir) SaveEpochs(before, after Epochs) error {
	save := func(name string, before, after int64) error {
		if before == after {
			return nil
		}
		return vfs.WriteFile(d.Snapshots, name, strconv.AppendInt(nil, after, 10))
	}
	if err := d.lowerEpochs(after); err != nil {
		return err
	}
	// Apache refuses to start if the accepted epoch is behind the current one.
	if err := save(acceptedEpochName, before.Accepted, after.Accepted); err != nil {
		return err
	}
	if err := save(currentEpochName, before.Current, after.Current); err != nil {
		return err
	}
	return d.copyEpochs(after)
}
