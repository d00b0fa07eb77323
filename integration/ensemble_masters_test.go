//go:build interop

package integration

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Every member has two addresses, on hosts of its own, since the followers share observerMasterPort.
// Peers speak TLS.
func TestObserverMastersAndSeveralAddressesInAMixedEnsemble(t *testing.T) {
	for name, kinds := range map[string][]rig.Kind{ // The follower, the leader, and the observers.
		"Paddock relays for Apache": {rig.Paddock, rig.Apache, rig.Apache, rig.Paddock},
		"Apache relays for Paddock": {rig.Apache, rig.Paddock, rig.Paddock},
	} {
		t.Run(name, func(t *testing.T) {
			e := rig.NewEnsemble(t, kinds[0], 2, treeSettings(rig.Settings{
				"observerMasterPort": fmt.Sprint(testkit.ReservePort(t)), "multiAddress.enabled": "true", "zookeeper.multiAddress.enabled": "true",
				"reconfigEnabled": "true",
			}))
			for _, kind := range kinds[2:] {
				e.AddObserver(kind)
			}
			giveTwoAddresses(t, e)
			follower, leader, observers := e.Members[0], e.Members[1], e.Members[2:]
			if leader.Kind = kinds[1]; e.Start(follower, leader) != leader {
				t.Fatalf("%s does not lead", leader)
			}
			create(t, leader.Dial(), "/before", proto.Persistent)
			e.Start(observers...)

			for _, observer := range observers {
				checkRelayedSession(t, observer, leader)
				if got := observer.Metric("zk_observer_master_id"); got != "1" {
					t.Errorf("%s learns from server %s", observer, got)
				}
			}
			if direct, relayed := leader.Metric("zk_synced_observers"), follower.Metric("zk_synced_observers"); direct != "0" || relayed != fmt.Sprint(len(observers)) {
				t.Errorf("the leader has %s observers, and the follower %s", direct, relayed)
			}
			readConfig := proto.Request{Op: proto.OpGetData, Path: "/zookeeper/config"}
			if a, b := mustDo(t, leader.Dial(), readConfig).Data, mustDo(t, follower.Dial(), readConfig).Data; string(a) != string(b) {
				t.Errorf("%s writes the members as\n%s\nand %s as\n%s", leader, a, follower, b)
			}

			// The last observer has itself made a voter. The others learn of that from their master.
			promoted := observers[len(observers)-1]
			key := fmt.Sprint("server.", promoted.ID)
			promoted.Settings[key] = strings.Replace(promoted.Settings[key], ":observer", ":participant", 1)
			reconfigure(t, e, promoted, proto.Reconfig{Members: lines(e.Members...)}, e.Members)
			testkit.Await(t, "a third voter", func() error {
				if status, err := promoted.Status(); status.Mode != "follower" {
					return errors.Join(err, fmt.Errorf("%s is %q", promoted, status.Mode))
				}
				return nil
			})
			wantSameTrees(t, e)
		})
	}
}

func giveTwoAddresses(t *testing.T, e *rig.Ensemble) {
	hosts := []string{"127.0.0.1"} // Calls come from there.
	for _, m := range e.Members {
		hosts = append(hosts, fmt.Sprint("127.0.1.", m.ID), fmt.Sprint("127.0.2.", m.ID))
	}
	tls := quorumTLS(t, hosts...)
	for _, m := range e.Members {
		maps.Copy(m.Settings, tls)
		key := fmt.Sprint("server.", m.ID)
		line := fmt.Sprintf("127.0.2.%d:%d:%d|127.0.1.%[1]d%[4]s", m.ID, testkit.ReservePort(t), testkit.ReservePort(t), strings.TrimPrefix(m.Settings[key], "127.0.0.1"))
		for _, other := range e.Members {
			other.Settings[key] = line
		}
	}
}

// checkRelayedSession takes a claim, a write and a sync through an observer's master.
func checkRelayedSession(t *testing.T, observer, leader *rig.Member) {
	t.Helper()
	path := fmt.Sprint("/before/", observer.ID)
	conn, err := client.Dial(t.Context(), observer.Addr, leader.Dial().Resume())
	if err != nil {
		t.Fatalf("%s: %v", observer, err)
	}
	defer conn.Close()
	create(t, conn, path, proto.Ephemeral)
	create(t, leader.Dial(), path+"-later", proto.Persistent)
	mustDo(t, conn, proto.Request{Op: proto.OpSync, Path: "/"})
	mustDo(t, conn, proto.Request{Op: proto.OpExists, Path: path + "-later"})
}
