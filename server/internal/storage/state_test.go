package storage

import (
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// gatedDir says that a file is being opened, and then waits for its gate to close.
type gatedDir struct {
	vfs.Dir
	opening, gate chan struct{}
}

func (d gatedDir) OpenFile(name string, flag int) (vfs.File, error) {
	close(d.opening)
	<-d.gate
	return d.Dir.OpenFile(name, flag)
}

func TestStateIsReadWhileItsNextVersionWaitsForTheDisk(t *testing.T) {
	disk := gatedDir{vfs.OS(t.TempDir()), make(chan struct{}), make(chan struct{})}
	d := &Dir{Snapshots: disk}
	stored, read := make(chan error), make(chan State, 1)
	go func() { stored <- d.SetCommitted(7) }()
	<-disk.opening
	go func() { read <- d.State() }()
	select {
	case s := <-read:
		if s.Committed != 0 {
			t.Errorf("it shows %d before that is durable", s.Committed)
		}
	case <-time.After(10 * time.Second):
		t.Error("the read waits for the disk")
	}
	close(disk.gate)
	if err := <-stored; err != nil || d.State().Committed != 7 {
		t.Errorf("got %d and %v, want 7", d.State().Committed, err)
	}
}
