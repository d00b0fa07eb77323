//go:build interop

package solr

import (
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

func TestSolrIndexesThroughAMoveFromApacheTheLossOfEveryDiskAndTheMoveBack(t *testing.T) {
	t.Run("one node", func(t *testing.T) { moveLoseAndMoveBack(t, 1, "async") })
	t.Run("two nodes", func(t *testing.T) { moveLoseAndMoveBack(t, 2, "async") })
	t.Run("two nodes under sync", func(t *testing.T) { moveLoseAndMoveBack(t, 2, "sync") })
}

func moveLoseAndMoveBack(t *testing.T, nodes int, durability string) {
	const documentsBetween = 10
	store := rig.StartMinIO(t)
	e := rig.NewEnsemble(t, rig.Apache, 3, rig.Settings{
		"4lw.commands.whitelist": "mntr,conf,ruok", // The status page needs them, of Apache too.
		"maxSessionTimeout":      "30000",
		"bucket.heartbeat":       "500ms",
	})
	e.Start(e.Members...)
	solr := startCloud(t, e, nodes)
	solr.addCollection("under_apache")
	documents, sessions := solr.startIndexing(), solr.sessions()
	carriesOn := func(keepsSessions bool) {
		solr.awaitGreen()
		solr.awaitState()
		documents.Await(documentsBetween)
		before := sessions
		if sessions = solr.sessions(); slices.Equal(sessions, before) != keepsSessions {
			t.Fatalf("with %s, Solr's sessions were %#x and are %#x", e.Members, before, sessions)
		}
	}
	swap := func(m *rig.Member, kind rig.Kind) {
		e.Swap(m, kind)
		carriesOn(true)
	}
	carriesOn(true)

	e.Migrate(rig.Paddock, swap)
	bucket := store.NewBucket(t)
	for _, m := range e.LeaderLast() {
		store.Attach(bucket, m.Server)
		m.Settings["bucket.durability"] = durability
		swap(m, rig.Paddock)
	}
	solr.addCollection("under_paddock")
	carriesOn(true)

	if durability == "async" { // It could lose a collection that is less than a second old.
		if output, err := e.AwaitLeader().Command("bucket", "flush"); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	e.Wipe()
	e.Start(e.Members...)
	carriesOn(durability == "sync")
	solr.addCollection("after_the_loss")
	carriesOn(true)

	e.Migrate(rig.Apache, swap)
	solr.addCollection("under_apache_again")
	carriesOn(true)
	documents.Stop()

	solr.restart()
	solr.awaitGreen()
	solr.awaitState()
	for _, n := range solr.nodes {
		if err := documents.Audit(solr.documents(n)); err != nil {
			t.Errorf("on the node at port %d, %v", n.port, err)
		}
	}
}
