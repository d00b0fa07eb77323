//go:build interop

package solr

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// alias names the newest collection, and takes all documents.
const alias = "newest"

// cloud is Solr's nodes, and what they have been told to keep in ZooKeeper.
type cloud struct {
	t           *testing.T
	ensemble    *rig.Ensemble
	nodes       []*node
	collections []string // Each has a config set of its own name, and a replica on every node.
}

func startCloud(t *testing.T, e *rig.Ensemble, nodes int) *cloud {
	c := &cloud{t: t, ensemble: e}
	for range nodes {
		n := newNode(t, e)
		n.launch()
		c.nodes = append(c.nodes, n)
		c.awaitGreen() // One at a time, since the first creates the chroot.
	}
	return c
}

// restart leaves the nodes nothing to go by but their disks and the tree.
func (c *cloud) restart() {
	for _, n := range c.nodes {
		n.stop()
	}
	for _, n := range c.nodes {
		n.launch()
	}
}

// addCollection also points the alias at it.
func (c *cloud) addCollection(name string) {
	c.t.Helper()
	var configSet bytes.Buffer
	archive, n := zip.NewWriter(&configSet), c.nodes[0]
	if err := errors.Join(archive.AddFS(os.DirFS("testdata/configset")), archive.Close()); err != nil {
		c.t.Fatal(err)
	}
	if _, err := n.call("admin/configs?action=UPLOAD&name="+name, "application/octet-stream", configSet.Bytes()); err != nil {
		c.t.Fatalf("upload the config set %s: %v", name, err)
	}
	n.must(fmt.Sprintf("admin/collections?action=CREATE&name=%s&collection.configName=%[1]s&numShards=1&replicationFactor=%d", name, len(c.nodes)))
	n.must("admin/collections?action=CREATEALIAS&name=" + alias + "&collections=" + name)
	c.collections = append(c.collections, name)
}

func (c *cloud) startIndexing() *rig.Feed {
	return rig.StartFeed(c.t, func(n int) (string, error) {
		id := strconv.Itoa(n)
		_, err := c.nodes[n%len(c.nodes)].call(alias+"/update", "application/json", fmt.Appendf(nil, `[{"id": %q}]`, id))
		return id, err
	})
}

// awaitGreen waits until each node's status page is green, has no complaint, and shows each member's kind.
func (c *cloud) awaitGreen() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.await("admin/zookeeper/status", func(a answer) error {
			page, members := a.ZkStatus, c.ensemble.Members
			if page.Status != "green" || len(page.Errors) > 0 || len(page.Details) != len(members) {
				return fmt.Errorf("the page says %+v", page)
			}
			for i, m := range members {
				if version := page.Details[i].Version; strings.Contains(version, "paddock") != (m.Kind == rig.Paddock) {
					return fmt.Errorf("the page shows %s as %s", m, version)
				}
			}
			return nil
		})
	}
}

// awaitState waits until each node finds every config set, every collection with all its replicas, and the alias.
func (c *cloud) awaitState() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.await("admin/configs?action=LIST", func(a answer) error {
			if slices.ContainsFunc(c.collections, func(name string) bool { return !slices.Contains(a.ConfigSets, name) }) {
				return fmt.Errorf("it has %q, not all of %q", a.ConfigSets, c.collections)
			}
			return nil
		})
		n.await("admin/collections?action=CLUSTERSTATUS", func(a answer) error {
			for _, name := range c.collections {
				if health := a.Cluster.Collections[name].Health; health != "GREEN" {
					return fmt.Errorf("the health of %s is %q", name, health)
				}
			}
			if got, want := a.Cluster.Aliases[alias], c.collections[len(c.collections)-1]; got != want {
				return fmt.Errorf("the alias names %q, not %q", got, want)
			}
			return nil
		})
	}
}

// sessions returns the session of each live node.
func (c *cloud) sessions() (ids []int64) {
	c.t.Helper()
	conn := c.ensemble.AwaitLeader().Dial()
	defer conn.EndSession()
	znodes, err := conn.Walk("/solr/live_nodes")
	if err != nil || len(znodes) != 1+len(c.nodes) {
		c.t.Fatalf("the live nodes are %v: %v", znodes, err)
	}
	for _, path := range slices.Sorted(maps.Keys(znodes))[1:] {
		ids = append(ids, znodes[path].Stat.EphemeralOwner)
	}
	return ids
}

// documents returns the ids in n's own replicas.
func (c *cloud) documents(n *node) (ids []string) {
	c.t.Helper()
	for _, name := range c.collections {
		n.must(name + "/update?commit=true")
		for _, doc := range n.must(name + "/select?q=*:*&fl=id&rows=1000000&distrib=false").Response.Docs {
			ids = append(ids, doc.ID)
		}
	}
	return ids
}
