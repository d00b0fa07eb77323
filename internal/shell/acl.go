package shell

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/printable"
	"github.com/paddock-zk/paddock/internal/proto"
)

// permLetters is in the order that zkCli.sh prints, which is that of permBits.
const permLetters = "cdrwa"

var permBits = [...]int32{acl.Create, acl.Delete, acl.Read, acl.Write, acl.Admin}

func parseACL(texts []string) (entries []acl.Entry, _ error) {
	for _, text := range texts {
		first, last := strings.Index(text, ":"), strings.LastIndex(text, ":")
		if first == last || strings.Trim(text[last+1:], permLetters) != "" {
			return nil, failf(statusUsage, "%q is no ACL entry; write scheme:id:perms, with perms from %s, as in world:anyone:r", text, permLetters)
		}
		entry := acl.Entry{Scheme: text[:first], ID: text[first+1 : last]}
		for _, letter := range text[last+1:] {
			entry.Perms |= permBits[strings.IndexRune(permLetters, letter)]
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func letters(perms int32) (text string) {
	for i, bit := range permBits {
		if perms&bit != 0 {
			text += permLetters[i : i+1]
		}
	}
	return text
}

func (s *Shell) getACL(flags *pflag.FlagSet) action {
	withStat := statFlag(flags)
	return onPath(func(ctx context.Context, path string, _ []string) error {
		reply, err := s.do(ctx, proto.Request{Op: proto.OpGetACL, Path: path})
		if err != nil {
			return err
		}
		var lines []string
		for _, e := range reply.ACL {
			lines = append(lines, fmt.Sprintf("'%s,'%s\n: %s", printable.Name(e.Scheme), printable.Name(e.ID), letters(e.Perms)))
		}
		return s.println(strings.Join(lines, "\n") + statIf(*withStat, reply.Stat))
	})
}

func (s *Shell) setACL(flags *pflag.FlagSet) action {
	withStat, version := statFlag(flags), versionFlag(flags)
	recursive := flags.BoolP("recursive", "R", false, "set it throughout the subtree")
	return onPath(func(ctx context.Context, path string, rest []string) error {
		entries, err := parseACL(strings.Split(rest[0], ","))
		if err != nil {
			return err
		}
		if *recursive {
			nodes, err := s.list(ctx, walk{root: path, skipsSystem: true})
			if err != nil {
				return err
			}
			var reqs []proto.Request
			for _, n := range slices.Backward(nodes[1:]) {
				reqs = append(reqs, proto.Request{Op: proto.OpSetACL, Path: n.path, ACL: entries, Version: *version})
			}
			if err := s.apply(ctx, reqs, proto.NoNode); err != nil {
				return err
			}
		}
		return s.update(ctx, proto.Request{Op: proto.OpSetACL, Path: path, ACL: entries, Version: *version}, *withStat)
	})
}
