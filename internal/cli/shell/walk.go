package shell

import (
	"cmp"
	"context"
	"path"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// walk visits a subtree, and ends the stage that counts its znodes. It fails at once
// if the root cannot be read.
func (s *Shell) walk(ctx context.Context, how client.Traversal, stage *progress, visit func(*client.Visit) error) error {
	defer stage.end()
	if err := s.connectToList(ctx); err != nil {
		return err
	}
	return explainListing(s.link.Traverse(ctx, how, func(n *client.Visit) error {
		if n.Depth == 0 && n.Code != proto.OK {
			return refusal(proto.Request{Path: n.Path}, n.Code)
		}
		stage.add(1)
		return visit(n)
	}))
}

// unreadable returns an error if a read of path got a code that may hide a user's znodes.
func unreadable(path string, code proto.Code) error {
	if code == proto.OK || code == proto.NoAuth && path == ratequota.Path { // That one is the servers' own.
		return nil
	}
	return refusal(proto.Request{Path: path}, code)
}

// printEach prints any line for each znode that it finds, and then fails if some could not be read.
func (s *Shell) printEach(ctx context.Context, how client.Traversal, appendLine func([]byte, *client.Visit) []byte) error {
	var denied error
	var lines []byte
	flush := func() error { // Whole lines go out, since events may come between two writes.
		_, err := s.Out.Write(lines)
		lines = lines[:0]
		return err
	}
	err := s.walk(ctx, how, s.beginPrinting("Listed"), func(n *client.Visit) error {
		denied = cmp.Or(denied, unreadable(n.Path, n.Code))
		if lines = appendLine(lines, n); len(lines) >= bufferSize {
			return flush()
		}
		return nil
	})
	return cmp.Or(err, flush(), denied)
}

// walkToChange visits a subtree with children first, and fails unless all of it can be read.
func (s *Shell) walkToChange(ctx context.Context, how client.Traversal, plan func(*client.Visit) error) error {
	how.ChildrenFirst, how.ChecksLeaves = true, true
	return s.walk(ctx, how, s.beginStage("Found", 0), func(n *client.Visit) error {
		if err := unreadable(n.Path, n.Code); err != nil {
			return err
		}
		return plan(n)
	})
}

func (s *Shell) tree(flags *pflag.FlagSet) action {
	depth := flags.UintP("depth", "d", 0, "stop after this many `levels`")
	return s.onPath(func(ctx context.Context, root string, _ []string) error {
		var stems []string
		return s.printEach(ctx, client.Traversal{Root: root, Depth: int(*depth)}, func(line []byte, n *client.Visit) []byte {
			if n.Depth == 0 {
				return append(append(line, base.PrintableName(s.userPath(root))...), '\n')
			}
			branch, stem := "├── ", "│   "
			if n.IsLast {
				branch, stem = "└── ", "    "
			}
			for _, above := range stems[:n.Depth-1] {
				line = append(line, above...)
			}
			stems = append(stems[:n.Depth-1], stem)
			return append(append(append(line, branch...), base.PrintableName(path.Base(n.Path))...), '\n')
		})
	})
}

func (s *Shell) du(flags *pflag.FlagSet) action {
	tally := cli.UsageTally{IsDepthFirst: true}
	flags.IntVarP(&tally.Depth, "depth", "d", 1, "list this many `levels`")
	flags.IntVarP(&tally.Top, "top", "n", 20, "list this `number` of each znode's children, or with 0, all")
	return s.onPath(func(ctx context.Context, root string, _ []string) error {
		tally.Root = s.userPath(root)
		var denied error
		err := s.walk(ctx, client.Traversal{Root: root}, s.beginStage("Counted", 0), func(n *client.Visit) error {
			denied = cmp.Or(denied, unreadable(n.Path, n.Code))
			mode := proto.Persistent // A Stat shows no container or TTL.
			if n.Stat.EphemeralOwner != 0 {
				mode = proto.Ephemeral
			}
			tally.AddZnode(s.userPath(n.Path), int(n.Stat.DataLength), mode, n.Stat.CVersion != 0)
			return nil
		})
		if err != nil {
			return err
		}
		return cmp.Or(cli.PrintUsage(s.Out, "ZNODES", tally.Largest()), denied)
	})
}
