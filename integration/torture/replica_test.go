//go:build torture && linux

package torture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/base"
	zktree "github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// replica is one process that follows the bucket from the first round to the last loss. It meets each
// fault in any server's requests to the bucket, and is paused with any server.
type replica struct {
	*rig.Server
	log      string
	witness  witness
	watching base.TaskGroup
	// compared holds the zxids at which its digest has been compared with a member's.
	compared map[int64]bool
}

func (c *cluster) startReplica(own rig.Settings) {
	r := &replica{Server: rig.NewPaddock(c.t, own), log: filepath.Join(c.dir, "replica.log"), compared: map[int64]bool{}}
	c.bucket.attach(r.Server)
	r.Settings["bucket.follow"], r.Settings["bucket.pollInterval"] = "true", c.tick.String()
	r.Settings["bucket.maxStaleness"] = "0" // The leader's clock can be 400 days behind.
	r.Settings["bucket.endpoint"] = rig.StartProxy(c.t, c.bucket.store.Endpoint, func(w http.ResponseWriter, req *http.Request, store http.Handler) {
		c.bucket.hookFor(func(int) bool { return true })(w, req, store)
	}).Endpoint
	log, err := os.Create(r.log)
	c.must(err)
	c.t.Cleanup(func() { log.Close() })
	r.Adapt = func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = log, log }
	r.Launch()
	c.replica = r
}

// watchReplica has the witness write to the ensemble and read from the replica, until the load stops.
func (c *cluster) watchReplica(l load) {
	r := c.replica
	l.clients.start("writes what the replica must show", lastingSession, &r.witness, c.Addrs()...)
	c.t.Cleanup(r.watching.Stop)
	r.watching.Start(func(ctx context.Context) {
		for ; ctx.Err() == nil; time.Sleep(c.tick / 10) {
			// A new session has seen no zxid, so the replica cannot hide a step back by turning it away.
			_ = withSession(ctx, r.Addr, func(conn *client.Conn) error { // It ends connections when it loads.
				for ; ctx.Err() == nil; time.Sleep(c.tick / 20) {
					reply, err := conn.Do(proto.Request{Op: proto.OpGetData, Path: witnessPath})
					if err != nil {
						return err
					}
					if err := r.witness.saw(reply); err != nil {
						c.t.Errorf("the replica: %v", err)
						<-ctx.Done()
					}
				}
				return nil
			})
		}
	})
}

// awaitReplica waits until the replica has shown a version of the witness's znode, and then checks all that it has shown.
func (c *cluster) awaitReplica(version int32, members digests) {
	r := c.replica
	c.until("the replica to catch up", func() error {
		c.wantReplicaRunning()
		return r.witness.hasSeen(version)
	})
	c.must(r.witness.check())
	answer, err := client.FourLetterWord(r.Addr, "hash")
	c.must(err)
	own := digests{}
	_, _ = own.add(answer, 0) // It has nothing to differ from.
	for zxid, digest := range own {
		if theirs, isKnown := members[zxid]; isKnown && theirs != digest {
			c.t.Fatalf("the replica's digest at %#x is %s, and the members' is %s", zxid, digest, theirs)
		} else if isKnown {
			r.compared[zxid] = true
		}
	}
}

func (c *cluster) wantReplicaRunning() {
	if c.replica.Exited() {
		c.t.Fatalf("the replica has ended by itself (%v): see %s", c.replica.Wait(), c.replica.log)
	}
}

// awaitReplicaTree waits until the replica has a tree at rest, in the members' own timeline and term.
func (c *cluster) awaitReplicaTree(want tree) {
	stampOf := func(addr string) (stamp []byte, err error) {
		err = withSession(c.t.Context(), addr, func(conn *client.Conn) error {
			reply, err := do(conn, proto.Request{Op: proto.OpGetData, Path: zktree.IdentityPath})
			stamp = reply.Data
			return err
		})
		return stamp, err
	}
	c.until("the replica to have the tree", func() error {
		c.wantReplicaRunning()
		theirs, theirErr := stampOf(c.Members[0].Addr)
		own, err := stampOf(c.replica.Addr)
		if err = errors.Join(err, theirErr); err != nil || !bytes.Equal(own, theirs) {
			return errors.Join(err, fmt.Errorf("its stamp is %s, and the members' %s", own, theirs))
		}
		got, err := c.readTree(c.replica.Addr)
		return errors.Join(err, compareTrees(want, map[string]tree{"the replica": got}))
	})
}

// wantReplicaProven ends its checks. Every transaction has the digest of the leader's tree after it, so the last covers each state.
func (c *cluster) wantReplicaProven() {
	r := c.replica
	r.watching.Stop()
	c.must(r.witness.check())
	log, err := os.ReadFile(r.log)
	if c.must(err); alarming.Match(log) {
		c.t.Errorf("the replica logged %q", alarming.Find(log))
	}
	if mismatches := r.Metric("zk_digest_mismatches_count"); mismatches != "0" {
		c.t.Errorf("after %s transactions, the replica's tree was not the leader's", mismatches)
	}
	if len(r.compared) == 0 && len(c.apache) == 0 {
		c.t.Error("none of the replica's digests was compared with a member's")
	}
	c.t.Logf("the replica showed a client %d states of the ensemble's, had the members' digest at %d zxids, and loaded %d trees",
		len(r.witness.shown), len(r.compared), bytes.Count(log, []byte("msg=serving")))
}
