// Package fromkeeper turns a snapshot of ClickHouse Keeper into a tree, and reports what differs.
//
// Invariant: whatever could lose a client's data, repeat a sequence number or open a
// znode to more clients is a [Risk], which only the operator can accept.
package fromkeeper

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/keeper"
	"github.com/paddock-zk/paddock/internal/tree"
)

// Source is an open snapshot.
type Source struct {
	Path     string
	file     *os.File
	snapshot *keeper.Snapshot
}

// Open finds the snapshot that path names or holds, and checks its header.
func Open(path string) (_ *Source, err error) {
	var s Source
	if s.Path, err = keeper.FindSnapshot(path); err != nil {
		return nil, err
	}
	if s.file, err = os.Open(s.Path); err != nil {
		return nil, err
	}
	if s.snapshot, err = keeper.NewSnapshot(s.file); err != nil {
		s.file.Close()
		return nil, s.explain(err)
	}
	return &s, nil
}

// Close closes the snapshot.
func (s *Source) Close() {
	s.snapshot.Close()
	s.file.Close()
}

func (s *Source) explain(err error) error {
	var remedy string
	switch {
	case errors.Is(err, keeper.ErrDamaged):
		remedy = "; copy it again, or use another member's snapshot"
	case errors.Is(err, keeper.ErrJSON):
		remedy = fmt.Sprintf("; to put an export into a running server, run 'paddock shell import %s [PATH]'", base.PrintableWord(s.Path))
	case errors.Is(err, keeper.ErrApache):
		remedy = "; it needs no import, as Paddock serves that dataDir as it is"
	}
	return fmt.Errorf("%s: %w%s", s.Path, err, remedy)
}

// Options adjusts [Source.Load].
type Options struct {
	// ChangelogDir is Keeper's log_storage_path. If it is empty, the usual places near the snapshot are tried.
	ChangelogDir string
	// MaxFrame is the new servers' jute.maxbuffer.
	MaxFrame int
	// Progress is called every few thousand znodes.
	Progress func(done, total uint64)
}

const progressStep = 4096

// Load reads the whole snapshot, once. The tree is what accepting every risk in the report gives.
func (s *Source) Load(ctx context.Context, options Options) (*tree.Tree, Report, error) {
	dirs := keeper.ChangelogDirs(s.Path)
	if options.ChangelogDir != "" {
		if _, err := os.ReadDir(options.ChangelogDir); err != nil {
			return nil, nil, fmt.Errorf("%w; name Keeper's log_storage_path", err)
		}
		dirs = []string{options.ChangelogDir}
	}
	c := newConverter(options.MaxFrame)
	var done uint64
	err := s.snapshot.Read(func(n *keeper.Node) error {
		if done++; done%progressStep == 0 {
			if options.Progress(done, s.snapshot.Nodes); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return c.add(n)
	})
	var t *tree.Tree
	if err == nil {
		t, err = c.finish(s.snapshot.Zxid)
	}
	if err != nil {
		return nil, nil, s.explain(err)
	}
	// The changelog comes last, as Keeper may still be adding to it.
	sequel, err := keeper.ReadSequel(ctx, s.Path, s.snapshot.Index, dirs)
	if err != nil {
		return nil, nil, err
	}
	var report Report
	report.addSource(s, sequel)
	report.addZnodes(c, s.snapshot.Sessions)
	return t, report, nil
}
