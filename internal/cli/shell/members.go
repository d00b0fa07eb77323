package shell

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func (s *Shell) config(flags *pflag.FlagSet) action {
	withStat, watch := statFlag(flags), watchFlag(flags)
	forClients := flags.BoolP("clients", "c", false, "print the version and a connect string")
	return func(ctx context.Context, _ []string) error {
		reply, err := s.do(ctx, proto.Request{Op: proto.OpGetData, Path: tree.ConfigPath, Watch: *watch})
		if err != nil {
			return err
		}
		text := string(reply.Data)
		if *forClients && text != "" {
			membership, err := ensemble.ParseMembership(text)
			if err != nil {
				return err
			}
			var addrs []string
			for _, m := range (health.Survey{}).Members(membership.Members, 0) {
				if m.Address != "" {
					addrs = append(addrs, m.Address)
				}
			}
			text = fmt.Sprintf("%x %s", membership.Version, strings.Join(addrs, ","))
		}
		return s.println(text + s.statIf(*withStat, reply))
	}
}

func (s *Shell) reconfig(flags *pflag.FlagSet) action {
	change, withStat := proto.Reconfig{FromVersion: -1}, statFlag(flags)
	flags.FuncP("version", "v", "fail unless the members have this `version`, in hex", func(text string) (err error) {
		change.FromVersion, err = strconv.ParseInt(strings.TrimPrefix(text, "0x"), 16, 64)
		return err
	})
	list := func(into *[]byte, name, help string) {
		flags.Func(name, help, func(text string) error { *into = []byte(text); return nil })
	}
	list(&change.Joining, "add", "add or change these server `lines`, separated by commas")
	list(&change.Leaving, "remove", "remove the servers with these `ids`")
	list(&change.Members, "members", "replace all members by these `lines`")
	flags.Func("file", "replace all members by the lines of this `file`", func(name string) (err error) {
		change.Members, err = s.readMembers(name)
		return err
	})
	return func(ctx context.Context, _ []string) error {
		if (change.Members != nil) == (change.Joining != nil || change.Leaving != nil) {
			return failf(statusUsage, "give -add, -remove or both, or else -members or -file")
		}
		return s.query(ctx, proto.Request{Op: proto.OpReconfig, Reconfig: &change}, func(reply client.Reply) string {
			return "Committed new configuration:\n" + string(reply.Data) + s.statIf(*withStat, reply)
		})
	}
}

func (s *Shell) readMembers(name string) ([]byte, error) {
	text, err := s.readText(name)
	if err != nil {
		return nil, err
	}
	membership, err := ensemble.ParseMembership(string(text))
	if err != nil {
		return nil, err
	}
	lines, _, _ := strings.Cut(membership.Text(), "version=")
	return []byte(strings.Join(strings.Fields(lines), ",")), nil
}
