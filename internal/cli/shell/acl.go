package shell

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func parseACL(texts []string) (entries []acl.Entry, _ error) {
	for _, text := range texts {
		first, last := strings.Index(text, ":"), strings.LastIndex(text, ":")
		perms, ok := acl.ParsePerms(text[last+1:])
		if first == last || !ok {
			return nil, failf(statusUsage, "%q is no ACL entry; write scheme:id:perms, with perms from %s, as in world:anyone:r", text, acl.Letters)
		}
		entries = append(entries, acl.Entry{Scheme: text[:first], ID: text[first+1 : last], Perms: perms})
	}
	return entries, nil
}

func (s *Shell) getACL(flags *pflag.FlagSet) action {
	withStat := statFlag(flags)
	return s.queryPath(proto.OpGetACL, func(reply client.Reply) string {
		var lines []string
		for _, e := range reply.ACL {
			lines = append(lines, fmt.Sprintf("'%s,'%s\n: %s", base.PrintableName(e.Scheme), base.PrintableName(e.ID), acl.FormatPerms(e.Perms)))
		}
		return strings.Join(lines, "\n") + s.statIf(*withStat, reply)
	})
}

func (s *Shell) setACL(flags *pflag.FlagSet) action {
	withStat, version := statFlag(flags), versionFlag(flags)
	recursive := flags.BoolP("recursive", "R", false, "set it throughout the subtree")
	return s.onExactPath(func(ctx context.Context, path string, rest []string) error {
		entries, err := parseACL(strings.Split(rest[0], ","))
		if err != nil {
			return err
		}
		if *recursive {
			if err := s.setACLsBelow(ctx, path, entries, *version); err != nil {
				return err
			}
		}
		return s.update(ctx, proto.Request{Op: proto.OpSetACL, Path: path, ACL: entries, Version: *version}, *withStat)
	})
}

func (s *Shell) setACLsBelow(ctx context.Context, root string, entries []acl.Entry, version int32) error {
	var writes requestSpool
	defer writes.close()
	err := s.walkToChange(ctx, client.Traversal{Root: root, Skip: tree.SystemPath}, func(n *client.Visit) error {
		if n.Depth == 0 {
			return nil
		}
		return writes.add(proto.Request{Op: proto.OpSetACL, Path: n.Path, ACL: entries, Version: version}, 1)
	})
	if err != nil {
		return err
	}
	return s.applySpooled(ctx, &writes, s.beginStage("Set the ACLs of", writes.count), proto.NoNode)
}
