package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
)

const (
	acceptedEpochName = "acceptedEpoch"
	currentEpochName  = "currentEpoch"
	// updatingEpochName is ZooKeeper 3.4's marker of a sync that it had not finished.
	updatingEpochName = "updatingEpoch"
)

// Epochs is what a member of an ensemble has promised.
type Epochs struct {
	Accepted int64 // It follows no leader of an earlier epoch.
	Current  int64 // Its history is that of this epoch's leader.
}

// LoadEpochs reads the epochs of a history that ends at last. A standalone
// server's directory has no such files, and gets them here.
func (d *Dir) LoadEpochs(last int64) (Epochs, error) {
	current, currentErr := d.readEpoch(currentEpochName)
	accepted, acceptedErr := d.readEpoch(acceptedEpochName)
	if err := errors.Join(currentErr, acceptedErr); err != nil {
		return Epochs{}, err
	}
	stored, logged := Epochs{accepted, current}, zxid.Epoch(last)
	_, markerErr := fs.Stat(d.Snapshots, updatingEpochName)
	// Without the marker, a log that is ahead is a sync that was never acknowledged.
	if current == noEpoch || markerErr == nil {
		current = max(current, logged)
	}
	epochs := Epochs{max(accepted, current, logged), current}
	if err := d.SaveEpochs(stored, epochs); err != nil || markerErr != nil {
		return epochs, err
	}
	return epochs, d.Snapshots.Remove(updatingEpochName)
}

const noEpoch = -1

func (d *Dir) readEpoch(name string) (int64, error) {
	text, err := fs.ReadFile(d.Snapshots, name)
	if errors.Is(err, fs.ErrNotExist) {
		return noEpoch, nil
	} else if err != nil {
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%w: %s holds %.40q, which is no epoch: if the other servers have a quorum, "+
			"move version-2 in dataDir and dataLogDir aside, and this one will sync from them",
			ErrDamaged, d.Snapshots.Path(name), text)
	}
	return int64(epoch), nil
}

// SaveEpochs durably stores the epochs that differ from those before.
func (d *Dir) SaveEpochs(before, after Epochs) error {
	save := func(name string, before, after int64) error {
		if before == after {
			return nil
		}
		return vfs.WriteAtomically(d.Snapshots, name, func(w io.Writer) error {
			_, err := io.WriteString(w, strconv.FormatInt(after, 10))
			return err
		})
	}
	// Apache refuses to start if the accepted epoch is behind the current one.
	if err := save(acceptedEpochName, before.Accepted, after.Accepted); err != nil {
		return err
	}
	return save(currentEpochName, before.Current, after.Current)
}
