package shell

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func versionFlag(flags *pflag.FlagSet) *int32 {
	return flags.Int32P("version", "v", proto.AnyVersion, "fail unless the znode has this `version`")
}

func (s *Shell) create(flags *pflag.FlagSet) action {
	sequential := flags.BoolP("sequential", "s", false, "add a counter to the name")
	ephemeral := flags.BoolP("ephemeral", "e", false, "delete it when the session ends")
	container := flags.BoolP("container", "c", false, "delete it after its last child")
	ttl := flags.Int64P("ttl", "t", 0, "delete it once childless and unchanged for these `ms`")
	return s.onPath(func(ctx context.Context, path string, rest []string) (err error) {
		req := proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries(), TTLMs: *ttl}
		numbered := proto.PersistentSequential
		switch hasTTL := flags.Changed("ttl"); {
		case *container && (*sequential || *ephemeral || hasTTL), *ephemeral && hasTTL:
			return failf(statusUsage, "-e, -c and -t exclude each other, and -c excludes -s")
		case *container:
			req.Op, req.Mode = proto.OpCreateContainer, proto.Container
		case *ephemeral:
			req.Mode, numbered = proto.Ephemeral, proto.EphemeralSequential
		case hasTTL:
			req.Op, req.Mode, numbered = proto.OpCreateTTL, proto.TTL, proto.TTLSequential
		}
		if *sequential {
			req.Mode = numbered
			if path == s.serverPath("/") || strings.HasSuffix(flags.Arg(0), "/") { // The counter is the whole name.
				req.Path = strings.TrimSuffix(path, "/") + "/"
			}
		}
		if len(rest) > 0 {
			req.Data = append([]byte{}, rest[0]...)
		}
		if len(rest) > 1 {
			if req.ACL, err = parseACL(strings.Split(rest[1], ",")); err != nil {
				return err
			}
		}
		return s.query(ctx, req, func(reply client.Reply) string { return "Created " + base.PrintableName(s.userPath(reply.Path)) })
	})
}

func (s *Shell) set(flags *pflag.FlagSet) action {
	withStat, version := statFlag(flags), versionFlag(flags)
	isBase64 := flags.BoolP("base64", "b", false, "the data is in base64")
	file := flags.StringP("file", "f", "", "take the data from this `file`, or with -, from standard input")
	return s.onExactPath(func(ctx context.Context, path string, rest []string) (err error) {
		var data []byte
		switch {
		case (len(rest) == 1) == (*file != ""):
			return failf(statusUsage, "give either the data or -f file")
		case *file != "":
			data, err = s.readFile(*file)
		default:
			data = append([]byte{}, rest[0]...)
		}
		if err != nil {
			return err
		}
		if *isBase64 {
			if data, err = base64.StdEncoding.DecodeString(string(data)); err != nil {
				return BadUsage(err)
			}
		}
		return s.update(ctx, proto.Request{Op: proto.OpSetData, Path: path, Data: data, Version: *version}, *withStat)
	})
}

func (s *Shell) update(ctx context.Context, req proto.Request, withStat bool) error {
	reply, err := s.do(ctx, req)
	if err != nil || !withStat {
		return err
	}
	return s.println(s.describeStat(reply))
}

func (s *Shell) delete(flags *pflag.FlagSet) action {
	version := versionFlag(flags)
	return s.onExactPath(func(ctx context.Context, path string, _ []string) error {
		return s.update(ctx, proto.Request{Op: proto.OpDelete, Path: path, Version: *version}, false)
	})
}
