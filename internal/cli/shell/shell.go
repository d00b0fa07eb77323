// Package shell runs zkCli.sh's commands, and a few more, against any ZooKeeper server.
//
// Invariant: a znode's name or data reaches a terminal only as printable text.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

// maxLine bounds a line of a script.
const maxLine = 16 << 20

// Shell runs one command at a time. It connects when one first needs a server.
type Shell struct {
	client.Servers
	Chroot         string         // The znode that stands for "/", or "".
	SASL           sasl.Initiator // If it is set, each connection logs in by it.
	ReadOnly       bool           // Whether a server without a quorum will do.
	Timeout        time.Duration  // For connecting to one server.
	Wait           time.Duration  // How long to keep trying if no server gives a session.
	SessionTimeout time.Duration  // What is asked of the server.
	In             io.Reader      // What "-" names as a file. It is nil while commands come from there.
	Out, Err       io.Writer      // Events are written to Out from another goroutine.
	IsTerminal     bool           // Whether Out is one.
	Progress       io.Writer      // A terminal on which long commands count their znodes, or nil.

	isPrompting bool
	link        *link
	now         func() time.Time // If it is nil, progress goes by the real clock.
	fired       base.Signal      // Holds a token once a watch has fired.
	hidesEvents atomic.Bool
	events      eventPrinter
	history     history
}

// command defines its flags, and returns what to run once they are parsed.
type command struct {
	name, syntax, summary, example string
	minArgs, maxArgs               int
	define                         func(*Shell, *pflag.FlagSet) action
}

type action func(ctx context.Context, args []string) error

var errQuit = errors.New("quit")

// Run runs one command, given as its words. An error may have an ExitStatus method.
func (s *Shell) Run(ctx context.Context, words []string) error {
	if err := s.run(ctx, words); !errors.Is(err, errQuit) {
		return err
	}
	return nil
}

func (s *Shell) run(ctx context.Context, words []string) error {
	c, err := find(words[0])
	if err != nil {
		return err
	}
	flags, run := c.prepare(s)
	args := slices.Clone(words[1:])
	for i, arg := range args { // zkCli.sh's long options have one dash.
		if arg == "--" {
			break
		} else if len(arg) > 2 && arg[0] == '-' && flags.Lookup(arg[1:]) != nil {
			args[i] = "-" + arg
		}
	}
	if len(args) == 2 && flags.Lookup("watch") != nil && (args[1] == "true" || args[1] == "watch") { // The form of 3.4.
		args[1] = "--watch"
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return s.describe(c)
	case err != nil:
		return failf(statusUsage, "%w; usage: %s %s (put -- before data that starts with a dash)", err, c.name, c.syntax)
	case flags.NArg() < c.minArgs || flags.NArg() > c.maxArgs:
		return failf(statusUsage, "usage: %s %s (quote an argument that has spaces)", c.name, c.syntax)
	}
	return run(ctx, flags.Args())
}

func (c command) prepare(s *Shell) (*pflag.FlagSet, action) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags, c.define(s, flags)
}

func find(name string) (command, error) {
	if strings.EqualFold(name, "exit") {
		name = "quit"
	}
	for _, c := range commands() {
		if strings.EqualFold(c.name, name) {
			return c, nil
		}
	}
	return command{}, failf(statusNoCommand, "there is no command %q; 'help' lists them", name)
}

// word follows zkCli.sh: a quote counts only at the start, so JSON can be typed as it is.
var word = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

func split(line string) (words []string, _ error) {
	for _, at := range word.FindAllStringIndex(line, -1) {
		w, next := line[at[0]:at[1]], line[at[1]:min(at[1]+1, len(line))]
		if w[0] == '"' || w[0] == '\'' {
			if len(w) < 2 || w[len(w)-1] != w[0] || strings.TrimSpace(next) != "" {
				return nil, failf(statusUsage, "a quote must close at the end of its argument; put text that holds one kind of quote in the other")
			}
			w = w[1 : len(w)-1]
		}
		words = append(words, w)
	}
	return words, nil
}

func (s *Shell) runLine(ctx context.Context, line string) error {
	if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
		return nil
	}
	words, err := split(line)
	if err != nil {
		return err
	}
	if !strings.EqualFold(words[0], "redo") {
		s.history.remember(line)
	}
	return s.run(ctx, words)
}

// RunScript runs a command from each line, and stops at the first that fails.
func (s *Shell) RunScript(ctx context.Context, script io.Reader) error {
	text, feed := io.Pipe() // A read of the script itself could not be cancelled.
	defer text.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, asText(script))
		feed.CloseWithError(err)
	}()
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		if err := s.runLine(ctx, lines.Text()); errors.Is(err, errQuit) {
			return nil
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return failf(statusUsage, "a line is longer than %d MiB; 'set -f' reads data from a file", maxLine>>20)
	}
	return lines.Err()
}

// println writes a line that may hold a server's text.
func (s *Shell) println(line string) error {
	_, err := fmt.Fprintln(s.Out, base.PrintableLines(line))
	return err
}
