package shell

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/printable"
	"github.com/paddock-zk/paddock/internal/proto"
)

// complete extends the last word of typed as far as is sure. If it cannot, it returns the choices.
func (s *Shell) complete(ctx context.Context, typed string) (extended string, choices []string) {
	start := strings.LastIndex(typed, " ") + 1
	partial, ending := typed[start:], " "
	switch {
	case start == 0 || typed[:start] == "help ":
		choices = Names()
	case strings.HasPrefix(partial, "/"):
		var dir string
		dir, partial = path.Split(partial)
		reply, _ := s.do(ctx, proto.Request{Op: proto.OpGetChildren, Path: s.serverPath(path.Clean(dir))}) // The command will say what is wrong.
		choices, ending = reply.Children, ""
	}
	choices = slices.DeleteFunc(choices, func(name string) bool { return !strings.HasPrefix(name, partial) })
	if len(choices) == 0 {
		return typed, nil
	}
	slices.Sort(choices)
	common := choices[0]
	for !strings.HasPrefix(choices[len(choices)-1], common) || !utf8.ValidString(common) {
		common = common[:len(common)-1]
	}
	if len(common) < len(partial) || common != printable.Name(common) || strings.Contains(common, " ") {
		return typed, choices
	}
	extended = typed + common[len(partial):]
	if len(choices) > 1 {
		if extended != typed {
			choices = nil
		}
		return extended, choices
	}
	if ending == "" {
		if reply, _ := s.do(ctx, proto.Request{Op: proto.OpExists, Path: s.serverPath(path.Clean(extended[start:]))}); reply.Stat.NumChildren > 0 {
			ending = "/"
		}
	}
	return extended + ending, nil
}
