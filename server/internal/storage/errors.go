package storage

import (
	"errors"
	"fmt"
)

// ErrDamaged means that history which was synced here cannot be read back.
var ErrDamaged = errors.New("damaged data")

// ErrStateLost means that the directory cannot tell how far its history went, or
// which epochs it has accepted. No copy of the history can repair that.
var ErrStateLost = errors.New("damaged data directory")

// ErrUnpaired is an [ErrStateLost] that a wrong path or a missing mount would
// explain. So the other half may be whole, and every member may have the same fault.
var ErrUnpaired = fmt.Errorf("%w", ErrStateLost)

// LastResort returns the remedy for a directory that cannot be made whole, given a
// standalone server's. A member that went on from part of its disk would vote
// without writes that it has acknowledged.
func (d *Dir) LastResort(standalone string) string {
	if d.cfg.Ensemble == nil {
		return standalone
	}
	return "to give up this disk, move the files out of version-2 in dataDir and dataLogDir, and this server will recover from the others"
}

func tooNew(path string, version int) error {
	return fmt.Errorf("%s has format version %d, from a later Paddock: run that release", path, version)
}
