//go:build interop

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// wantRestore loses server's machine once the bucket has caught up, and checks what comes back.
func wantRestore(t *testing.T, server *rig.Server) {
	t.Helper()
	before, old := readTree(t, server), server.Dial()
	tip := awaitShipped(t, server)
	server.Wipe()
	server.Start()

	want := before.withoutEphemerals(int64(bucketStatus(t, server).Timeline.Base))
	if len(want) == len(before) {
		t.Fatal("the tree had no ephemeral to lose")
	}
	wantTree(t, server, want)
	if said := fmt.Sprintf(" zxid=%s time=", tip); !strings.Contains(server.Output(), said) {
		t.Errorf("the log lacks %q", said)
	}
	_, err := client.Dial(t.Context(), server.Addr, old.Resume())
	wantZkError(t, err, client.ErrSessionExpired)
}

func TestWipedServerComesBackFromMinIO(t *testing.T) {
	store := rig.StartMinIO(t)
	for _, driver := range storeDrivers {
		t.Run(driver, func(t *testing.T) {
			server := store.NewPaddock(t, treeSettings(rig.Settings{"bucket.driver": driver})).Start()
			for _, root := range []string{"/first", "/second"} { // The second restore is from a restored timeline.
				writeVariety(t, connectZk(t, server.Addr), root)
				wantRestore(t, server)
				wantSequenceGoesOn(t, connectZk(t, server.Addr), root)
			}
		})
	}
}

func TestShippingCatchesUpAfterMinIOWasFrozen(t *testing.T) {
	t.Parallel()
	for _, driver := range storeDrivers {
		for name, crashes := range map[string]bool{"stays up": false, "crashes meanwhile": true} {
			t.Run(driver+"/"+name, func(t *testing.T) {
				store := rig.StartMinIO(t)
				server := store.NewPaddock(t, treeSettings(rig.Settings{"bucket.driver": driver})).Start()
				writeVariety(t, connectZk(t, server.Addr), "/before")

				store.Freeze()
				writeVariety(t, connectZk(t, server.Addr), "/frozen")
				if crashes {
					server.Kill()
					server.Start()
				}
				// Enough snapshots follow that a purge would take the unshipped logs.
				for i := range 3 {
					writeVariety(t, connectZk(t, server.Addr), fmt.Sprint("/frozen", i))
				}
				store.Thaw()

				writeVariety(t, connectZk(t, server.Addr), "/after")
				awaitShipped(t, server)
				if ranges := bucketStatus(t, server).Restorable; len(ranges) != 1 {
					t.Errorf("the outage left a gap: %+v", ranges)
				}
				wantRestore(t, server)
				wantSequenceGoesOn(t, connectZk(t, server.Addr), "/frozen")
			})
		}
	}
}

func TestUnreadableBucketIsNeverTakenForEmpty(t *testing.T) {
	t.Parallel()
	store := rig.StartMinIO(t)
	faults := []struct {
		name, says string
		env        []string
		settings   rig.Settings
	}{
		{name: "wrong secret", says: "check the access key id", env: []string{"AWS_SECRET_ACCESS_KEY=mistyped"}},
		{name: "unknown key", says: "check the access key id", env: []string{"AWS_ACCESS_KEY_ID=unknown"}},
		{name: "missing bucket", says: "create the bucket absent", settings: rig.Settings{"bucket.url": "s3://absent/prefix"}},
	}
	for _, driver := range storeDrivers {
		for _, fault := range faults {
			t.Run(driver+"/"+fault.name, func(t *testing.T) {
				server := store.NewPaddock(t, treeSettings(rig.Settings{"bucket.driver": driver})).Start()
				writeVariety(t, connectZk(t, server.Addr), "/kept")
				want := readTree(t, server)
				awaitShipped(t, server)
				server.Kill()
				goodEnv, goodSettings := server.Env, maps.Clone(server.Settings)
				server.Env = slices.Concat(goodEnv, fault.env)
				maps.Copy(server.Settings, fault.settings)

				server.Start() // A good disk serves all the same.
				wantTree(t, server, want)
				testkit.Await(t, "a complaint", func() error {
					if state := server.Metric("zk_bucket_state"); state != "failing" || !strings.Contains(server.Output(), fault.says) {
						return fmt.Errorf("the bucket's state is %s", state)
					}
					return nil
				})

				server.Wipe()
				for _, command := range []string{"serve", "bucket status", "bucket init", "bucket retire"} {
					if output, err := server.Command(strings.Fields(command)...); err == nil || !strings.Contains(output, fault.says) {
						t.Errorf("%s: got %v, want a failure that says %q:\n%s", command, err, fault.says, output)
					}
				}

				server.Env, server.Settings = goodEnv, goodSettings
				server.Start()
				wantTree(t, server, want.withoutEphemerals(int64(bucketStatus(t, server).Timeline.Base)))
			})
		}
	}
}
