//go:build interop

package integration

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore"
)

// newReplicaOf returns a replica, not yet started, with a member's settings.
func newReplicaOf(t *testing.T, member *rig.Server) *rig.Server {
	replica := rig.NewPaddock(t, member.Settings)
	replica.Settings["bucket.follow"], replica.Env = "true", member.Env
	return replica
}

func TestReplicaOnTheManualsPolicyServesRealClientsThroughARestart(t *testing.T) {
	t.Parallel()
	store := rig.StartMinIO(t)
	bucket := store.NewBucket(t)
	member := rig.NewPaddock(t, rig.Settings{"bucket.shipInterval": "20ms", "bucket.pollInterval": "20ms", "maxSessionTimeout": "600000"})
	store.Attach(bucket, member)
	member.Start()
	policy := strings.NewReplacer("my-bucket", bucket, "zookeeper/production", "some/prefix").Replace(manualExample(t, "replicas.md", "json", "s3:ListBucket"))
	newReplica := func(t *testing.T, driver, policy string) *rig.Server {
		replica, file := newReplicaOf(t, member), filepath.Join(t.TempDir(), "credentials")
		replaceFile(t, file, store.Restricted(t, policy))
		replica.Settings["bucket.driver"] = driver
		replica.Env = append(store.Env(), "AWS_ACCESS_KEY_ID=", "AWS_SHARED_CREDENTIALS_FILE="+file)
		return replica
	}
	run := func(t *testing.T, replica *rig.Server, command ...string) {
		runThroughRestart(t, replica.Start(), exec.Command(command[0], append(command[1:], member.Addr, replica.Addr)...))
	}
	t.Run("Java", func(t *testing.T) { run(t, newReplica(t, "aws", policy), compileJavaClient(t, "ReplicaChecks")...) })
	t.Run("kazoo", func(t *testing.T) {
		run(t, newReplica(t, "minio", policy), python, filepath.Join("testdata", "clients", "kazoo_replica.py"))
	})
	t.Run("zkCli", func(t *testing.T) { checkZkCliOnReplica(t, member, newReplica(t, "aws", policy).Start()) })
	t.Run("go-zookeeper", func(t *testing.T) { checkGoClientOnReplica(t, member, newReplica(t, "minio", policy).Start()) })
	t.Run("each action is needed", func(t *testing.T) {
		for _, action := range []string{"s3:ListBucket", "s3:GetObject"} {
			replica := newReplica(t, "aws", withoutAction(policy, action))
			replica.Launch()
			replica.AwaitOutput(objectstore.ErrDenied.Error())
		}
	})
}

func checkZkCliOnReplica(t *testing.T, member, replica *rig.Server) {
	cmd := exec.Command(zkCli, "-server", replica.Addr, "-waitforconnection")
	keyboard, err := cmd.StdinPipe()
	wantZkError(t, err, nil)
	cli, writer := rig.Start(t, cmd), member.Dial()
	enter := func(command, prints string) {
		t.Helper()
		_, err := io.WriteString(keyboard, command+"\n")
		wantZkError(t, err, nil)
		cli.AwaitOutput(prints)
	}
	enter("stat -w /cli", "Node does not exist: /cli")
	create(t, writer, "/cli", proto.Ephemeral)
	cli.AwaitOutput("state:SyncConnected type:NodeCreated path:/cli")
	enter("stat -w /cli", "numChildren = 0")
	replica.Kill()
	cli.AwaitOutput("state:Disconnected")
	writer.EndSession()
	replica.Start()
	cli.AwaitOutput("state:SyncConnected type:NodeDeleted path:/cli") // Only the same session has that watch.
	enter("create /cli", "Not a read-only call")
}

func checkGoClientOnReplica(t *testing.T, member, replica *rig.Server) {
	writer, reader := connectZk(t, member.Addr), connectZk(t, replica.Addr)
	expect := func(events <-chan zk.Event, want zk.EventType) {
		t.Helper()
		select {
		case got := <-events:
			if got.Type != want {
				t.Fatalf("got %+v, want %v", got, want)
			}
		case <-time.After(testkit.Patience):
			t.Fatalf("got no %v", want)
		}
	}
	_, _, events, err := reader.ExistsW("/go")
	wantZkError(t, err, nil)
	_, err = writer.Create("/go", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	wantZkError(t, err, nil)
	expect(events, zk.EventNodeCreated)
	if err := reader.Delete("/go", -1); err == nil || !strings.Contains(err.Error(), fmt.Sprint(int32(proto.NotReadOnly))) {
		t.Errorf("a write gave %v", err)
	}
	_, _, events, err = reader.GetW("/go")
	wantZkError(t, err, nil)
	session := reader.SessionID()
	replica.Kill()
	writer.Close()
	replica.Start()
	if expect(events, zk.EventNodeDeleted); reader.SessionID() != session {
		t.Errorf("the session was %#x, and is %#x", session, reader.SessionID())
	}
}

// The prices in docs/replicas.md rest on these rates. A slow machine can only lower them.
func TestReplicaMakesNoMoreRequestsThanTheManualPrices(t *testing.T) {
	t.Parallel()
	const ship, poll, beat = 100 * time.Millisecond, 40 * time.Millisecond, 500 * time.Millisecond
	store := rig.StartMinIO(t)
	for durability, folder := range map[string]string{"async": "logs", "sync": "slots"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			member := store.NewPaddock(t, rig.Settings{
				"bucket.shipInterval": ship.String(), "bucket.pollInterval": poll.String(), "bucket.heartbeat": beat.String(),
				"bucket.durability": durability, "bucket.maxPutsPerSecond": fmt.Sprint(int(time.Second / ship)), "snapCount": "10000000",
			}).Start()
			member.AwaitMetric("zk_bucket_state", "shipping")
			replica, meter, conn := newReplicaOf(t, member), &requestMeter{counts: map[string]int{}}, member.Dial()
			replica.Settings["bucket.endpoint"] = frontOf(t, store.Endpoint, meter.count)
			replica.Start()

			began := time.Now()
			for meter.take(); time.Since(began) < 4*beat; time.Sleep(poll / 4) {
				mustDo(t, conn, proto.Request{Op: proto.OpSetData, Path: "/", Version: proto.AnyVersion})
			}
			counts := meter.take()
			times := func(interval time.Duration) int { return int(time.Since(began)/interval) + 2 }
			const putBurst = 4
			segments := times(ship) + putBurst
			most := map[string]int{"LIST " + folder: times(poll), "GET owners": times(poll), "LIST owners": times(beat), "GET " + folder: segments}
			if durability == "sync" {
				most["GET slots"] += segments
			}
			// A heartbeat that is read just after an upload shows it before a listing has.
			for range counts["LIST 1"] + counts["LIST snapshots"] {
				for _, kind := range []string{"LIST logs", "LIST slots", "LIST snapshots", "LIST 1", "GET owners"} {
					most[kind]++
				}
			}
			if t.Logf("in %v: %v", time.Since(began).Round(poll), counts); counts["LIST 1"]+counts["LIST snapshots"] > 1 {
				t.Error("it has listed more than the tail again and again")
			}
			for kind, count := range counts {
				if count > most[kind] {
					t.Errorf("it made %d of %q, and the manual prices %d", count, kind, most[kind])
				}
			}
			if counts["GET "+folder] == 0 {
				t.Error("it was not metered")
			}
		})
	}
}
