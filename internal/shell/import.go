package shell

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/input"
	"github.com/paddock-zk/paddock/internal/printable"
	"github.com/paddock-zk/paddock/internal/proto"
)

func (s *Shell) importFile(flags *pflag.FlagSet) action {
	overwrite := flags.Bool("overwrite", false, "replace the data and ACLs of znodes that exist")
	noACL := flags.Bool("no-acl", false, "make new znodes open, and leave others' ACLs alone")
	return func(ctx context.Context, args []string) error {
		text, err := s.readText(args[0])
		if err != nil {
			return err
		}
		creates, err := parseDocument(text, args[1:], !*noACL)
		if err != nil {
			return failf(statusUsage, "%s: %w; nothing was changed", args[0], err)
		}
		writes, err := s.planImport(ctx, creates, *overwrite, !*noACL)
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		if err := s.apply(ctx, writes); err != nil {
			return fmt.Errorf("%w; once that is mended, --overwrite finishes the import", err)
		}
		return s.println(fmt.Sprint("Znodes imported: ", len(creates)))
	}
}

// parseDocument checks all of text, and returns the creates that would put it at its own root, or at the one given.
func parseDocument(text []byte, otherRoot []string, withACL bool) (creates []proto.Request, err error) {
	var doc document
	err = json.Unmarshal(text, &doc)
	switch {
	case doc.Format == exportFormat && doc.Version > exportVersion:
		return nil, fmt.Errorf("its version is %d, which needs a later Paddock", doc.Version)
	case err != nil:
		return nil, fmt.Errorf("it is not what export writes: %w", err)
	case doc.Format != exportFormat || doc.Version < 1:
		return nil, errors.New("it is not what export writes: it lacks the format and version")
	}
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields() // A misspelt one would lose data or an ACL.
	if err := strict.Decode(&doc); err != nil {
		return nil, err
	}
	root, err := input.Path(append(otherRoot, doc.Root)[0])
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, n := range doc.Znodes {
		switch clean, err := input.Path(n.Path); {
		case err != nil || clean != n.Path || path.Clean(n.Path) != n.Path:
			return nil, fmt.Errorf("%q is no path", n.Path)
		case seen[n.Path] || n.Path != "/" && !seen[path.Dir(n.Path)]:
			return nil, fmt.Errorf("%q comes twice, or before its parent", n.Path)
		case n.Text != nil && n.Base64 != nil:
			return nil, fmt.Errorf("%q has both text and base64", n.Path)
		}
		req := proto.Request{Op: proto.OpCreate, Path: path.Join(root, n.Path), Data: n.Base64, ACL: acl.Open.Entries(), Version: proto.AnyVersion}
		if n.Text != nil {
			req.Data = append([]byte{}, *n.Text...)
		}
		if withACL && len(n.ACL) > 0 {
			if req.ACL, err = parseACL(n.ACL); err != nil {
				return nil, err
			}
		}
		creates, seen[n.Path] = append(creates, req), true
	}
	return creates, nil
}

// planImport returns the writes, with those that tighten ACLs last.
func (s *Shell) planImport(ctx context.Context, creates []proto.Request, overwrite, withACL bool) (writes []proto.Request, _ error) {
	checks, isParent := slices.Clone(creates), map[string]bool{}
	for i := range checks {
		checks[i].Op, isParent[path.Dir(checks[i].Path)] = proto.OpGetACL, true
	}
	found, err := s.doAll(ctx, checks)
	if err != nil {
		return nil, err
	}
	var last []proto.Request
	for i, req := range creates {
		setACL := req
		setACL.Op = proto.OpSetACL
		switch {
		case found[i].Code == proto.NoNode:
			// A parent that lets nobody create is, for now, laxer to those whom it names.
			if isParent[req.Path] && !slices.ContainsFunc(req.ACL, func(e acl.Entry) bool { return e.Perms&acl.Create != 0 }) {
				last, req.ACL = append(last, setACL), slices.Clone(req.ACL)
				for j := range req.ACL {
					req.ACL[j].Perms |= acl.Create | acl.Admin
				}
			}
		case found[i].Code != proto.OK:
			return nil, refusal(checks[i], found[i].Code)
		case overwrite:
			if req.Op = proto.OpSetData; withACL && !slices.Equal(found[i].ACL, req.ACL) {
				last = append(last, setACL)
			}
		case req.Path == "/": // It always exists.
			continue
		default:
			return nil, failf(statusConflict, "%s exists; name another path, or give --overwrite", printable.Name(req.Path))
		}
		writes = append(writes, req)
	}
	return append(writes, last...), nil
}
