//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/await"
)

func TestEnsembleBucketHasOneHistoryAfterLeadersAreKilled(t *testing.T) {
	const kills = 12
	e := newEnsemble(t, rig.Paddock, 3)
	bucket := newSharedBucket(t, e.Members...)
	load := startWorkload(t, e)
	for kill := range kills {
		leader := e.AwaitLeader()
		if kill%3 == 0 { // The other leaders may die before they have shipped anything.
			awaitOnlyShipper(t, e, leader)
			writeVariety(t, load.residents[0].conn, fmt.Sprint("/kill", kill))
		}
		leader.Kill()
		load.writes.Await(1)
		e.Start(leader)
		load.wantCarriesOn()
	}
	load.finish()
	awaitOnlyShipper(t, e, e.AwaitLeader())
	if epochs := bucket.wantCopyOf(load); epochs <= kills {
		t.Errorf("the bucket holds %d epochs after %d kills", epochs, kills)
	}
}

// The voters are neither restarted nor reconfigured: only the observer's own zoo.cfg names it.
func TestEnsembleOfApacheIsBackedUpByAnUnlistedObserver(t *testing.T) {
	e := newEnsemble(t, rig.Apache, 3)
	load := startWorkload(t, e)
	writeVariety(t, load.residents[0].conn, "/before")
	epoch, connections, config := e.Epoch(), load.history.Connections(), readConfigZnode(t, e.AwaitLeader())

	observer := e.AddUnlistedObserver(rig.Paddock)
	delete(observer.Settings, "clientPort")
	delete(observer.Settings, "clientPortAddress")
	bucket := newSharedBucket(t, observer)
	observer.Launch()
	bucket.awaitCommitted(e)
	if _, err := observer.Status(); err == nil {
		t.Error("the observer has a client port")
	}
	observer.Kill()
	load.wantCarriesOn()
	observer.Launch()
	bucket.awaitCommitted(e)
	if now := load.history.Connections(); e.Epoch() != epoch || !slices.Equal(now, connections) {
		t.Errorf("the observer took the epoch from %d to %d, and connections from %d to %d", epoch, e.Epoch(), connections, now)
	}
	if now := readConfigZnode(t, e.AwaitLeader()); !bytes.Equal(now.Data, config.Data) {
		t.Errorf("the voters' configuration became %q", now.Data)
	}

	leader := e.AwaitLeader()
	leader.Kill()
	load.wantCarriesOn()
	e.Start(leader)
	writeVariety(t, load.residents[0].conn, "/after")
	load.finish()
	t.Logf("the observer was synced by %s", observer.Syncs())
	bucket.wantCopyOf(load)
}

func awaitOnlyShipper(t *testing.T, e *rig.Ensemble, shipper *rig.Member) {
	t.Helper()
	await.Until(t, "one shipper", func() error {
		for _, m := range e.Answering() {
			want := "standby"
			if m == shipper {
				want = "shipping"
			}
			if state := m.Metric("zk_bucket_state"); state != want {
				return fmt.Errorf("%s is %s, want %s", m, state, want)
			}
		}
		return nil
	})
	if gaps := shipper.Metric("zk_bucket_gaps"); gaps != "0" {
		t.Fatalf("%s reports %s gaps", shipper, gaps)
	}
}
