package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file checks that dataDir and dataLogDir are the two halves of one history.

// checkPair takes the error from reading the sync mark. If the pair is good, it gives the mark their shared id.
func (d *Dir) checkPair(markErr error) error {
	switch {
	case markErr != nil:
		if err := d.checkLogsPresent(markErr); err != nil {
			return err
		}
	case d.cfg.Ensemble != nil && d.state.Version == 0 && (d.mark.log != 0 || d.mark.synced != 0):
		return fmt.Errorf("%w: %s is missing, though Paddock has logged in %s: correct dataDir, mount it, or put the file back; %s",
			ErrUnpaired, d.Snapshots.Path(stateName), d.Logs.Path(""), d.LastResort(""))
	case d.state.Pair != 0 && d.mark.pair != 0 && d.state.Pair != d.mark.pair:
		return d.lacksLogs("does not hold the logs that go with " + d.Snapshots.Path(""))
	}
	d.mark.pair = cmp.Or(d.state.Pair, d.mark.pair, rand.Int64()|1) // A new id is never 0, which means none.
	return nil
}

// checkLogsPresent tells a lost dataLogDir from one that has lost only its mark.
func (d *Dir) checkLogsPresent(markErr error) error {
	logs, logErr := wal.List(d.Logs)
	snapshots, snapshotErr := snapshot.List(d.Snapshots)
	switch err := errors.Join(logErr, snapshotErr); {
	case err != nil || len(snapshots) == 0 || d.state.Version == 0:
		return err
	case len(logs) == 0 && errors.Is(markErr, errBadMark):
		return d.lacksLogs(fmt.Sprintf("has lost its logs, or cannot show that it had none (%v)", markErr))
	case len(logs) == 0:
		return d.lacksLogs("has lost its logs")
	case errors.Is(markErr, fs.ErrNotExist) && logs[len(logs)-1].FirstZxid <= d.state.Floor:
		return d.lacksLogs("holds only logs from before Paddock's")
	}
	return nil
}

func (d *Dir) lacksLogs(how string) error {
	return fmt.Errorf("%w: %s %s, so the snapshots may be stale: correct dataLogDir, mount it, or put the logs and %s back; %s",
		ErrUnpaired, d.Logs.Path(""), how, markName,
		d.LastResort(fmt.Sprintf("to restore from a bucket, move the files out of version-2 in dataDir and dataLogDir; "+
			"to serve the newest snapshot as it is, delete %s", d.Snapshots.Path(stateName))))
}
