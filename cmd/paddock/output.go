package main

import (
	"cmp"
	"encoding/json"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/base"
)

func printJSON(out io.Writer, value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = out.Write(append(base.PrintableJSON(encoded), '\n'))
	}
	return err
}

// report is what a command has found, which may amount to a failure.
type report interface {
	Print(io.Writer) error
	Err() error
}

// printReport prints r in any case, and then fails if r does.
func printReport(out io.Writer, r report, asJSON bool) error {
	if asJSON {
		return cmp.Or(printJSON(out, r), r.Err())
	}
	return cmp.Or(r.Print(out), r.Err())
}

// quiet is the log of a command that leaves the warnings to the server.
var quiet = slog.New(slog.DiscardHandler)

func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
