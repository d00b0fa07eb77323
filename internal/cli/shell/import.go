package shell

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/cli/subtree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (s *Shell) importFile(flags *pflag.FlagSet) action {
	var options importOptions
	flags.BoolVar(&options.overwrite, "overwrite", false, "replace the data and ACLs of znodes that exist")
	flags.BoolVar(&options.noACL, "no-acl", false, "make new znodes open, and leave others' ACLs alone")
	flags.BoolVar(&options.noCounters, "no-counters", false, "raise no sequence counter, so that old sequential names can be given again")
	return func(ctx context.Context, args []string) error {
		if len(args) > 1 && options.overwrite {
			if err := s.checkExact(args[1]); err != nil {
				return err
			}
		}
		text, err := s.readText(args[0])
		if err != nil {
			return BadUsage(err)
		}
		doc, err := parseDocument(text)
		var znodes []subtree.Target
		if err == nil {
			if len(args) > 1 {
				doc.Root = args[1]
			}
			znodes, err = s.creates(doc, !options.noACL)
		}
		if err != nil {
			return failf(statusUsage, "%s: %w; nothing was changed", args[0], err)
		}
		writes, err := s.planImport(ctx, znodes, options)
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		if err := s.apply(ctx, writes); err != nil {
			return fmt.Errorf("%w; once that is repaired, --overwrite finishes the import", err)
		}
		return s.println(fmt.Sprint("Znodes imported: ", len(znodes)))
	}
}

func parseDocument(text []byte) (doc document, err error) {
	// The decoder would put U+FFFD in place of such bytes, and say nothing.
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return doc, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	err = json.Unmarshal(text, &doc)
	switch {
	case doc.Format == exportFormat && doc.Version > exportVersion:
		return doc, fmt.Errorf("its version is %d, which needs a later Paddock", doc.Version)
	case err != nil:
		return doc, fmt.Errorf("it is not what export writes: %w", withLine(err, text))
	case doc.Format != exportFormat || doc.Version < 1:
		return doc, errors.New("it is not what export writes: it lacks the format and version")
	}
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields() // A misspelt one would lose data or an ACL.
	return doc, strict.Decode(&document{})
}

// withLine adds to an error of the decoder's the line of text that caused it, if it says.
func withLine(err error, text []byte) error {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mistyped.Offset
		err = fmt.Errorf("%s cannot be this %s", cmp.Or(mistyped.Field, "the file"), mistyped.Value) // Its own text names Go's types.
	}
	if offset == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:offset-1], []byte("\n")), err)
}

// creates checks all of doc, and returns its znodes, each with the request that would make it.
func (s *Shell) creates(doc document, withACL bool) (znodes []subtree.Target, _ error) {
	root, err := parsePath(doc.Root)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, n := range doc.Znodes {
		switch {
		case !path.IsAbs(n.Path) || path.Clean(n.Path) != n.Path:
			return nil, fmt.Errorf(`%q is no path; each znode needs one such as "/a/b"`, n.Path)
		case seen[n.Path]:
			return nil, fmt.Errorf("%q comes twice", n.Path)
		case n.Path != "/" && !seen[path.Dir(n.Path)]:
			return nil, fmt.Errorf(`%q comes before its parent; paths are below the root, which comes first, as "/"`, n.Path)
		case withACL && n.ACL != nil && len(n.ACL) == 0:
			return nil, fmt.Errorf("%q has an empty acl; give it an entry, or leave it out to make the znode open", n.Path)
		case n.Sequence < 0:
			return nil, fmt.Errorf("%q has a negative sequence", n.Path)
		case n.Text != nil && n.Base64 != nil:
			return nil, fmt.Errorf("%q has both text and base64", n.Path)
		}
		req := proto.Request{Op: proto.OpCreate, Path: s.serverPath(path.Join(root, n.Path)), Data: n.Base64, ACL: acl.Open.Entries(), Version: proto.AnyVersion}
		if n.Text != nil {
			req.Data = append([]byte{}, *n.Text...)
		}
		if withACL && len(n.ACL) > 0 {
			if req.ACL, err = parseACL(n.ACL); err != nil {
				return nil, err
			}
		}
		znodes, seen[n.Path] = append(znodes, subtree.Target{Path: req.Path, Create: &req, Want: n.Sequence}), true
	}
	return znodes, nil
}
