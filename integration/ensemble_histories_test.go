//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// createSome takes one zxid more than it makes znodes, and leaves its session open.
func createSome(t *testing.T, m *rig.Member, prefix string, count int) {
	t.Helper()
	conn := m.Dial()
	for i := range count {
		create(t, conn, fmt.Sprint(prefix, i), proto.Persistent)
	}
}

// runAlone gives m the disk of a standalone server with 20 znodes.
func runAlone(t *testing.T, m *rig.Member) {
	t.Helper()
	listed := maps.Clone(m.Settings)
	maps.DeleteFunc(m.Settings, func(key, _ string) bool { return strings.HasPrefix(key, "server.") })
	m.Start()
	createSome(t, m, "/old-", 20)
	m.Kill()
	m.Settings = listed
}

// wantSetAside checks that m has kept the log with a path, and that all serve one tree without it.
func wantSetAside(t *testing.T, e *rig.Ensemble, m *rig.Member, path string) {
	t.Helper()
	m.AwaitOutput("the leader may lack writes that this server had committed")
	wantSameTrees(t, e)
	if reply, err := m.Dial().Do(proto.Request{Op: proto.OpExists, Path: path}); err != nil || reply.Code != proto.NoNode {
		t.Fatalf("%s on %s: %v, %v", path, m, reply.Code, err)
	}
	for _, file := range m.Files("diverged-*/log.*") {
		if log, _ := os.ReadFile(file); bytes.Contains(log, []byte(path)) {
			return
		}
	}
	t.Fatalf("%s has set aside no log with %s", m, path)
}

func TestEnsembleBeginsOnceApachesVoterIsPresentAndEmpty(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Paddock, 3)
	apache := e.Members[0]
	apache.Kind = rig.Apache
	for _, m := range e.Except(apache) {
		m.Launch()
		awaitWaiting(t, m, "this server is empty and they may hold the data")
	}
	e.Start(apache)
	createSome(t, apache, "/new-", 1)
	wantSameTrees(t, e)
}

func TestEnsembleDoesNotBeginBesideAStandaloneServersDisk(t *testing.T) {
	t.Parallel()
	for _, kind := range []rig.Kind{rig.Apache, rig.LastRelease} {
		t.Run(string(kind), func(t *testing.T) {
			e := newEnsemble(t, rig.Paddock, 3)
			old := e.Members[0]
			old.Kind = kind
			runAlone(t, old)
			for _, m := range []*rig.Member{e.Members[1], e.Members[2], old} {
				m.Launch()
			}
			awaitWaiting(t, e.Members[1], "stop server 1, run 'paddock recover")
			old.Kill()
			mustRun(t, old.Server, "recover", "--yes")
			old.Kind = rig.Paddock
			e.Start(old)
			mustDo(t, e.Members[2].Dial(), proto.Request{Op: proto.OpGetData, Path: "/old-19"})
		})
	}
}

// Empty servers of these kinds begin a history as soon as they are a quorum.
func TestEnsembleThatBeganAfreshNeverOverwritesAPaddockMember(t *testing.T) {
	t.Parallel()
	for _, kind := range []rig.Kind{rig.Apache, rig.LastRelease} {
		// The old history has six znodes, so these draw a TRUNC, an empty DIFF and a DIFF.
		for _, size := range []int{2, 6, 12} {
			t.Run(fmt.Sprint(kind, " with ", size), func(t *testing.T) {
				e := newEnsemble(t, kind, 3)
				kept := e.Members[0]
				kept.Kind = rig.Paddock
				e.Start(e.Members...)
				createSome(t, kept, "/old-", 6)
				kept.Kill()
				for _, m := range e.Except(kept) {
					m.Kill()
					if err := os.RemoveAll(filepath.Join(m.DataDir(), "version-2")); err != nil {
						t.Fatal(err)
					}
				}
				createSome(t, e.Start(e.Except(kept)...), "/new-", size)
				e.Start(kept)
				wantSetAside(t, e, kept, "/old-5")
			})
		}
		t.Run(fmt.Sprint(kind, " and a standalone server"), func(t *testing.T) {
			e := newEnsemble(t, kind, 3)
			kept := e.Members[0]
			kept.Kind = rig.Paddock
			runAlone(t, kept)
			e.Start(e.Except(kept)...)
			e.Start(kept)
			wantSetAside(t, e, kept, "/old-19")
		})
	}
}

func TestEnsembleKeepsOneHistoryThroughOtherKindsOfServer(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Paddock, 3)
	e.Start(e.Members...)
	for round, kind := range []rig.Kind{rig.LastRelease, rig.Paddock, rig.Apache, rig.Paddock} {
		for _, m := range e.Members {
			createSome(t, e.Swap(m, kind), fmt.Sprintf("/%d-%d-", round, m.ID), 1)
		}
	}
	wantSameTrees(t, e)
	for _, m := range e.Members {
		if aside := m.Files("diverged-*"); len(aside) > 0 {
			t.Errorf("%s has set aside %v", m, aside)
		}
	}
}
