package storage

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestASnapshotRestsOnlyWhileTheLogIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &logActivity{origin: time.Now()}
		w := pacedWriter{Writer: io.Discard, log: log}
		for _, want := range []time.Duration{0, inUseFor} {
			began := time.Now()
			for range 100 {
				_, _ = w.Write(make([]byte, stride))
			}
			if took := time.Since(began); took != want {
				t.Errorf("it rested for %v, want %v", took, want)
			}
			log.note()
		}
	})
}
