package shell

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// complete extends the last word of typed as far as is sure. If it cannot, it returns
// the choices, or one more than maxChoices of them.
func (s *Shell) complete(ctx context.Context, typed string) (extended string, choices []string) {
	before, quote, text := lastWord(typed)
	dir, partial := path.Split(text)
	switch {
	case path.IsAbs(text):
		choices = s.namesStarting(ctx, s.serverPath(path.Clean(dir)), partial)
	case dir == "" && (before == "" || before == "help "):
		choices = slices.DeleteFunc(Names(), func(name string) bool { return !strings.HasPrefix(name, partial) })
		slices.Sort(choices)
	}
	if len(choices) == 0 {
		return typed, nil
	}
	common := commonStart(choices[0], choices[len(choices)-1])
	text = dir + common
	if strings.Contains(text, " ") {
		quote = cmp.Or(quote, quoteFor(text))
	}
	if len(common) < len(partial) || common != base.PrintableName(common) || quote != "" && strings.Contains(text, quote) {
		return typed, choices
	}
	switch extended = before + quote + text; {
	case len(choices) > 1 && common == partial:
		return typed, choices
	case len(choices) > 1:
		return extended, nil
	case dir == "":
		return extended + quote + " ", nil
	}
	if reply, _ := s.do(ctx, proto.Request{Op: proto.OpExists, Path: s.serverPath(path.Clean(text))}); reply.Stat.NumChildren > 0 {
		return extended + "/", nil
	}
	return extended + quote, nil
}

// namesStarting returns the first maxChoices children that begin with partial. If there are more, it
// adds one that shares as little with the first as any does.
func (s *Shell) namesStarting(ctx context.Context, dir, partial string) (names []string) {
	how := client.Listing{Path: dir}
	if last := len(partial) - 1; last >= 0 && partial[last] > 0 { // No name has the byte 0xff, so none lies between this and partial.
		how.After = partial[:last] + string([]byte{partial[last] - 1, 0xff})
	}
	_, err := s.list(ctx, how, func(listed []byte) error {
		name := string(listed)
		if !strings.HasPrefix(name, partial) {
			return client.ErrStop
		}
		if names = append(names[:min(len(names), maxChoices)], name); len(names) > maxChoices && len(commonStart(names[0], name)) <= len(partial) {
			return client.ErrStop
		}
		return nil
	})
	if err != nil { // The command will say what is wrong.
		return nil
	}
	return names
}

// lastWord splits off the argument that is being typed, whose quote may be open.
func lastWord(typed string) (before, quote, text string) {
	for _, at := range word.FindAllStringIndex(typed, -1) {
		before, rest := typed[:at[0]], typed[at[0]:]
		if quote := rest[:1]; quote == `"` || quote == "'" {
			if text, after, _ := strings.Cut(rest[1:], quote); after == "" {
				return before, quote, text
			}
		} else if at[1] == len(typed) {
			return before, "", rest
		}
	}
	return typed, "", ""
}

// closeQuote ends the quote that Tab leaves open after a parent's slash.
func closeQuote(line string) string {
	if _, quote, text := lastWord(line); path.IsAbs(text) && strings.HasSuffix(line, "/") {
		return line + quote
	}
	return line
}

func quoteFor(text string) string {
	if strings.Contains(text, `"`) {
		return "'"
	}
	return `"`
}

func commonStart(a, b string) string {
	for !strings.HasPrefix(b, a) || !utf8.ValidString(a) {
		a = a[:len(a)-1]
	}
	return a
}
