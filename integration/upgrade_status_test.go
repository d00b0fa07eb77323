//go:build interop

package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestStatusShowsThatTheLastReleaseFailsToShip(t *testing.T) {
	t.Parallel()
	store := rig.StartMinIO(t)
	for whitelist, c := range map[string]struct{ whileShipping, byAddress string }{
		"srvr":      {"heartbeat", "tells of shipping only through mntr"},
		"srvr,mntr": {"shipping", "bucket +failing"},
	} {
		t.Run(whitelist, func(t *testing.T) {
			t.Parallel()
			old := rig.NewLastRelease(t, rig.Settings{"4lw.commands.whitelist": whitelist, "bucket.heartbeat": "100ms", "bucket.shipInterval": "100ms"})
			store.Attach(store.NewBucket(t), old)
			var isDenied atomic.Bool
			old.Settings["bucket.endpoint"] = frontOf(t, store.Endpoint, func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPut || !isDenied.Load() {
					return false
				}
				failWith(http.StatusForbidden, "AccessDenied")(w, r, nil, nil)
				return true
			})
			awaitStatus := func(pattern string, fails bool) {
				testkit.Await(t, "status to show "+pattern, func() error {
					if output, err := old.Command("status"); !regexp.MustCompile(pattern).MatchString(output) || (err != nil) != fails {
						return fmt.Errorf("it gives %s (%w)", output, err)
					}
					return nil
				})
			}
			old.Start()
			awaitStatus("bucket +"+c.whileShipping, false)
			isDenied.Store(true)
			defer isDenied.Store(false) // Or its stop would wait for the bucket.
			awaitStatus(`(?s)bucket +failing.*nothing new is reaching the bucket`, true)
			if output, _ := old.Command("status", old.Addr); !regexp.MustCompile(c.byAddress).MatchString(output) {
				t.Errorf("given an address, status shows %s", output)
			}
		})
	}
}
