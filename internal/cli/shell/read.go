package shell

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func statFlag(flags *pflag.FlagSet) *bool {
	return flags.BoolP("stat", "s", false, "print the metadata too")
}

func watchFlag(flags *pflag.FlagSet) *bool {
	return flags.BoolP("watch", "w", false, "print the next change, when it comes")
}

// queryPath is an action that sends op for a path, and prints what render makes of the reply.
func (s *Shell) queryPath(op proto.Op, render func(client.Reply) string) action {
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		return s.query(ctx, proto.Request{Op: op, Path: path}, render)
	})
}

func bracketed(names []string) string {
	slices.Sort(names)
	for i, name := range names {
		names[i] = base.PrintableName(name)
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func (s *Shell) get(flags *pflag.FlagSet) action {
	withStat, watch := statFlag(flags), watchFlag(flags)
	asBase64, asHex := flags.BoolP("base64", "b", false, "print in base64"), flags.BoolP("hex", "x", false, "print a hex dump")
	exact := flags.BoolP("no-newline", "n", false, "add no newline, so that a file gets the exact bytes")
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		reply, err := s.do(ctx, proto.Request{Op: proto.OpGetData, Path: path, Watch: *watch})
		if err != nil {
			return err
		}
		text := string(reply.Data)
		switch {
		case *asBase64:
			text = base64.StdEncoding.EncodeToString(reply.Data)
		case *asHex:
			text = strings.TrimSuffix(hex.Dump(reply.Data), "\n")
		case reply.Data == nil && !*exact:
			text = "null"
		case s.IsTerminal:
			text = base.PrintableLines(text)
		}
		text += s.statIf(*withStat, reply)
		if !*exact || s.IsTerminal {
			text += "\n"
		}
		_, err = fmt.Fprint(s.Out, text)
		return err
	})
}

func (s *Shell) stat(flags *pflag.FlagSet) action {
	watch := watchFlag(flags)
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		return s.query(ctx, proto.Request{Op: proto.OpExists, Path: path, Watch: *watch}, s.describeStat)
	})
}

func (s *Shell) statIf(wanted bool, reply client.Reply) string {
	if !wanted {
		return ""
	}
	return "\n" + s.describeStat(reply)
}

// describeStat has zkCli.sh's lines, which scripts parse. A person gets times that are exact enough to paste back.
func (s *Shell) describeStat(reply client.Reply) string {
	stat, layout := reply.Stat, "Mon Jan 02 15:04:05 MST 2006"
	if s.IsTerminal {
		layout = "Mon Jan 02 15:04:05.000 -0700 2006"
	}
	date := func(ms int64) string { return time.UnixMilli(ms).Format(layout) }
	return fmt.Sprintf("cZxid = %#x\nctime = %s\nmZxid = %#x\nmtime = %s\npZxid = %#x\ncversion = %d\ndataVersion = %d\n"+
		"aclVersion = %d\nephemeralOwner = %#x\ndataLength = %d\nnumChildren = %d",
		uint64(stat.Czxid), date(stat.Ctime), uint64(stat.Mzxid), date(stat.Mtime), uint64(stat.Pzxid), stat.CVersion, stat.Version,
		stat.AVersion, uint64(stat.EphemeralOwner), stat.DataLength, stat.NumChildren)
}

func (s *Shell) ephemerals(*pflag.FlagSet) action {
	return s.queryPath(proto.OpGetEphemerals, func(reply client.Reply) string {
		for i, p := range reply.Children {
			reply.Children[i] = s.userPath(p)
		}
		return bracketed(reply.Children)
	})
}

func (s *Shell) count(*pflag.FlagSet) action {
	return s.queryPath(proto.OpGetAllChildrenNumber, func(reply client.Reply) string { return fmt.Sprint(reply.Count) })
}

func (s *Shell) sync(*pflag.FlagSet) action {
	return s.queryPath(proto.OpSync, func(client.Reply) string { return "Sync is OK" })
}
