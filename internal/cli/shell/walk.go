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
	if err := s.connect(ctx); err != nil {
		return err
	}
	return s.link.Traverse(ctx, how, func(n *client.Visit) error {
		if n.Depth == 0 && n.Code != proto.OK {
			return refusal(proto.Request{Path: n.Path}, n.Code)
		}
		stage.add(1)
		return visit(n)
	})
}

// unreadable returns an error if n may hide a user's znodes.
func unreadable(n *client.Visit) error {
	if n.Code == proto.OK || n.Code == proto.NoAuth && n.Path == ratequota.Path { // That one is the servers' own.
		return nil
	}
	return refusal(proto.Request{Path: n.Path}, n.Code)
}

// printEach prints a line for each znode that it finds, and then fails if some could not be read.
func (s *Shell) printEach(ctx context.Context, how client.Traversal, appendLine func([]byte, *client.Visit) []byte) error {
	var denied error
	var lines []byte
	flush := func() error { // Whole lines go out, since events may come between two writes.
		_, err := s.Out.Write(lines)
		lines = lines[:0]
		return err
	}
	err := s.walk(ctx, how, s.beginPrinting("Listed"), func(n *client.Visit) error {
		denied = cmp.Or(denied, unreadable(n))
		if lines = append(appendLine(lines, n), '\n'); len(lines) >= bufferSize {
			return flush()
		}
		return nil
	})
	return cmp.Or(err, flush(), denied)
}

// changeEach sends a write for each znode, children first, with at most batch of them in flight.
// It begins only once it has found that all can be read.
func (s *Shell) changeEach(ctx context.Context, how client.Traversal, stage string, batch int, write func(*client.Visit) (proto.Request, bool)) error {
	var writes requestSpool
	defer writes.close()
	how.Backward, how.ListsLeaves = true, true
	err := s.walk(ctx, how, s.beginStage("Found", 0), func(n *client.Visit) error {
		req, ok := write(n)
		if err := unreadable(n); err != nil || !ok {
			return err
		}
		return writes.add(req, 1)
	})
	if err != nil {
		return err
	}
	return s.applySpooled(ctx, &writes, s.beginStage(stage, writes.count), batch, proto.NoNode)
}

func (s *Shell) tree(flags *pflag.FlagSet) action {
	depth := flags.UintP("depth", "d", 0, "stop after this many `levels`")
	return s.onPath(func(ctx context.Context, root string, _ []string) error {
		var stems []string
		return s.printEach(ctx, client.Traversal{Root: root, Depth: int(*depth)}, func(line []byte, n *client.Visit) []byte {
			if n.Depth == 0 {
				return append(line, base.PrintableName(s.userPath(root))...)
			}
			branch, stem := "├── ", "│   "
			if n.IsLast {
				branch, stem = "└── ", "    "
			}
			for _, above := range stems[:n.Depth-1] {
				line = append(line, above...)
			}
			stems = append(stems[:n.Depth-1], stem)
			return append(append(line, branch...), base.PrintableName(path.Base(n.Path))...)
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
			denied = cmp.Or(denied, unreadable(n))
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
