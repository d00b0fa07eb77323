package shell

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// list visits a directory's children in order.
func (s *Shell) list(ctx context.Context, how client.Listing, visit func(name []byte) error) (client.Listed, error) {
	if err := s.connectToList(ctx); err != nil {
		return client.Listed{}, err
	}
	listed, err := s.link.List(ctx, how, visit)
	return listed, explainListing(err)
}

// explainListing gives a refusal its exit status and its remedy.
func explainListing(err error) error {
	if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		return refusal(proto.Request{Path: refused.Path}, refused.Code)
	}
	return err
}

func (s *Shell) ls(flags *pflag.FlagSet) action {
	withStat, watch := statFlag(flags), watchFlag(flags)
	recursive := flags.BoolP("recursive", "R", false, "print every path in the subtree")
	ephemeral := flags.BoolP("ephemeral", "e", false, "print only ephemeral znodes")
	persistent := flags.BoolP("persistent", "p", false, "print only the others")
	limit := flags.Uint32P("limit", "n", 0, "print at most this `number` of names")
	after := flags.String("after", "", "begin after this `name`, such as the last that was printed")
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		how := client.Listing{Path: path, After: *after, Limit: *limit, Watch: *watch}
		switch {
		case *ephemeral && *persistent:
			return failf(statusUsage, "-e and -p exclude each other; without either, ls prints both kinds")
		case *recursive && (flags.Changed("limit") || flags.Changed("after")):
			return failf(statusUsage, "-n and --after page through one directory, so they exclude -R")
		case flags.Changed("limit") && *limit == 0:
			return failf(statusUsage, "-n is at least 1; without it, ls prints all names")
		case strings.Contains(*after, "/"):
			return failf(statusUsage, "--after takes a child's name, which has no slash, and not its path")
		case *ephemeral:
			how.Filter = proto.EphemeralChildren
		case *persistent:
			how.Filter = proto.PersistentChildren
		}
		if *recursive {
			return s.printPaths(ctx, client.Traversal{Root: path, Watch: *watch}, how.Filter)
		}
		return s.printChildren(ctx, how, *withStat)
	})
}

// printPaths leaves out a znode that the filter cannot judge.
func (s *Shell) printPaths(ctx context.Context, how client.Traversal, filter proto.Filter) error {
	return s.printEach(ctx, how, func(lines []byte, n *client.Visit) []byte {
		if filter != proto.AllChildren && (n.Code != proto.OK || !filter.Passes(n.Stat.EphemeralOwner != 0)) {
			return lines
		}
		return append(append(lines, base.PrintableName(s.userPath(n.Path))...), '\n')
	})
}

// printChildren prints zkCli.sh's one line, in pieces. It closes the bracket only if the listing has reached its end.
func (s *Shell) printChildren(ctx context.Context, how client.Listing, withStat bool) error {
	line, separator, isBegun := []byte("["), "", false
	listed, err := s.list(ctx, how, func(name []byte) error {
		line, separator = append(append(line, separator...), base.PrintableName(string(name))...), ", "
		if len(line) < bufferSize {
			return nil
		}
		if !isBegun {
			isBegun = true
			s.events.hold()
		}
		_, err := s.Out.Write(line)
		line = line[:0]
		return err
	})
	if isBegun {
		defer s.events.release(s.Out)
	}
	if err == nil {
		line = append(append(line, ']'), s.statIf(withStat, client.Reply{Stat: listed.Stat})...)
	} else if !isBegun {
		return err
	}
	_, writeErr := s.Out.Write(append(line, '\n'))
	if listed.Unreadable != "" {
		return cmp.Or(err, writeErr, unreadable(listed.Unreadable, proto.NoAuth))
	}
	return cmp.Or(err, writeErr)
}
