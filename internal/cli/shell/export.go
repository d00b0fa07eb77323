package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// An export is a JSON object with format, version, root and znodes, of which parents come first.
const (
	exportFormat  = "paddock-subtree"
	exportVersion = 2
)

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
		if len(rest) == 0 || rest[0] == "-" {
			_, err := s.writeExport(ctx, s.Out, root, !*noACL, s.beginPrinting("Exported"))
			return err
		}
		var whole spool // So that a failure leaves an earlier export as it was.
		defer whole.close()
		count, err := s.writeExport(ctx, &whole, root, !*noACL, s.beginStage("Exported", 0))
		if err != nil {
			return err
		}
		file, err := os.OpenFile(rest[0], os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, whole.from(0))
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
		return s.println(fmt.Sprint("Znodes exported: ", count))
	})
}

// writeExport ends the JSON only if all went well, so a part of one cannot be imported.
func (s *Shell) writeExport(ctx context.Context, out io.Writer, root string, withACL bool, stage *progress) (count int, _ error) {
	if _, err := s.do(ctx, proto.Request{Op: proto.OpSync, Path: root}); err != nil {
		return 0, err
	}
	w := newExportWriter(out)
	err := w.encode(fmt.Sprintf("{\n  \"format\": %q,\n  \"version\": %d,\n  \"root\": ", exportFormat, exportVersion), s.userPath(root))
	if err != nil {
		return 0, err
	}
	ephemerals, before := 0, ",\n  \"znodes\": [\n    "
	how := client.Traversal{Root: root, Skip: tree.SystemPath, WithData: true, WithACL: withACL}
	err = s.walk(ctx, how, stage, func(n *client.Visit) error {
		switch {
		case n.Code != proto.OK:
			return refusal(proto.Request{Path: n.Path}, n.Code)
		case n.Stat.EphemeralOwner != 0:
			ephemerals++
			return nil
		}
		znode, err := exportOf(n, root)
		if err == nil {
			err = w.encode(before, &znode)
		}
		count, before = count+1, ",\n    "
		return err
	})
	if err != nil {
		return 0, err
	}
	end := "\n  ]\n}\n"
	if count == 0 {
		end = ",\n  \"znodes\": null\n}\n"
	}
	_, err = w.out.WriteString(end)
	if err = cmp.Or(err, w.out.Flush()); err == nil && ephemerals > 0 {
		fmt.Fprintln(s.Err, "Ephemeral znodes left out:", ephemerals)
	}
	return count, err
}

func exportOf(n *client.Visit, root string) (exported, error) {
	znode := exported{Path: path.Join("/", strings.TrimPrefix(n.Path, root)), Sequence: n.Stat.SequenceCounter()}
	if !utf8.Valid(n.Data) {
		znode.Base64 = n.Data
	} else if n.Data != nil {
		znode.Text = new(string(n.Data))
	}
	if slices.Equal(n.ACL, openACL) {
		return znode, nil
	}
	for _, e := range n.ACL {
		if e.Scheme == "digest" && strings.HasSuffix(e.ID, ":x") {
			return znode, failf(statusDenied, "%s: the server hides its ACL's digests; log in with the permission a, or give --no-acl", base.PrintableName(n.Path))
		}
		znode.ACL = append(znode.ACL, e.Scheme+":"+e.ID+":"+acl.FormatPerms(e.Perms))
	}
	return znode, nil
}

var openACL = acl.Open.Entries()

// exportWriter encodes one value at a time, indented as a znode is.
type exportWriter struct {
	out     *bufio.Writer
	encoder *json.Encoder
}

func newExportWriter(out io.Writer) *exportWriter {
	w := &exportWriter{out: bufio.NewWriterSize(out, bufferSize)}
	w.encoder = json.NewEncoder(w)
	w.encoder.SetIndent("    ", "  ")
	w.encoder.SetEscapeHTML(false) // XML in a znode stays fit to edit.
	return w
}

func (w *exportWriter) encode(before string, value any) error {
	if _, err := w.out.WriteString(before); err != nil {
		return err
	}
	return w.encoder.Encode(value)
}

// Write takes a whole value from the encoder, and drops its newline, since a comma may be due.
func (w *exportWriter) Write(value []byte) (int, error) {
	_, err := w.out.Write(base.PrintableJSON(bytes.TrimSuffix(value, []byte("\n"))))
	return len(value), err
}
