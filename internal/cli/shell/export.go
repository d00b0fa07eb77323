package shell

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	exportFormat  = "paddock-subtree"
	exportVersion = 2
)

// document is a subtree as JSON.
type document struct {
	Format  string     `json:"format"`
	Version int        `json:"version"`
	Root    string     `json:"root"`
	Znodes  []exported `json:"znodes"` // Parents come first.
}

// exported has neither Text nor Base64 if its data is null.
type exported struct {
	Path   string   `json:"path"` // Below the root, which is "/".
	Text   *string  `json:"text,omitempty"`
	Base64 []byte   `json:"base64,omitempty"`
	ACL    []string `json:"acl,omitempty"` // Left out if it is open.
	// Sequence is the number of the next sequential child. Version 1 lacks it.
	Sequence int32 `json:"sequence,omitempty"`
}

func (s *Shell) export(flags *pflag.FlagSet) action {
	noACL := flags.Bool("no-acl", false, "leave out the ACLs")
	return s.onPath(func(ctx context.Context, root string, rest []string) error {
		doc, err := s.readDocument(ctx, root, !*noACL)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false) // XML in a znode stays fit to edit.
		if err := encoder.Encode(doc); err != nil {
			return err
		}
		encoded := base.PrintableJSON(text.Bytes())
		if len(rest) == 0 || rest[0] == "-" {
			_, err = s.Out.Write(encoded)
			return err
		}
		if err := os.WriteFile(rest[0], encoded, 0o600); err != nil {
			return err
		}
		return s.println(fmt.Sprint("Znodes exported: ", len(doc.Znodes)))
	})
}

func (s *Shell) readDocument(ctx context.Context, root string, withACL bool) (document, error) {
	doc := document{Format: exportFormat, Version: exportVersion, Root: s.userPath(root)}
	if _, err := s.do(ctx, proto.Request{Op: proto.OpSync, Path: root}); err != nil {
		return doc, err
	}
	nodes, err := s.list(ctx, walk{root: root, skipsSystem: true})
	if err != nil {
		return doc, err
	}
	var reqs []proto.Request
	for _, n := range nodes {
		if n.stat.EphemeralOwner == 0 {
			reqs = append(reqs, proto.Request{Op: proto.OpGetData, Path: n.path}, proto.Request{Op: proto.OpGetACL, Path: n.path})
		}
	}
	if left := len(nodes) - len(reqs)/2; left > 0 {
		fmt.Fprintln(s.Err, "Ephemeral znodes left out:", left)
	}
	replies, err := s.doAll(ctx, reqs)
	if err != nil {
		return doc, err
	}
	kept := map[string]bool{path.Dir(root): true}
	for i := 0; i < len(replies); i += 2 {
		at, data, access := reqs[i].Path, replies[i], replies[i+1]
		if data.Code == proto.NoNode || access.Code == proto.NoNode || !kept[path.Dir(at)] {
			continue
		}
		if err := refusal(reqs[i], min(data.Code, access.Code)); err != nil {
			return doc, err
		}
		n := exported{Path: path.Join("/", strings.TrimPrefix(at, root)), Sequence: data.Stat.SequenceCounter()}
		if !utf8.Valid(data.Data) {
			n.Base64 = data.Data
		} else if data.Data != nil {
			n.Text = new(string(data.Data))
		}
		if withACL && !slices.Equal(access.ACL, acl.Open.Entries()) {
			for _, e := range access.ACL {
				if e.Scheme == "digest" && strings.HasSuffix(e.ID, ":x") {
					return doc, failf(statusDenied, "%s: the server hides its ACL's digests; log in with the permission a, or give --no-acl", base.PrintableName(at))
				}
				n.ACL = append(n.ACL, e.Scheme+":"+e.ID+":"+acl.FormatPerms(e.Perms))
			}
		}
		doc.Znodes, kept[at] = append(doc.Znodes, n), true
	}
	return doc, nil
}
