package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
)

const historySize = 1000

// history is the commands that were run, oldest first. It is a term.History.
type history struct{ lines []string }

// remember keeps no password.
func (h *history) remember(line string) {
	if !strings.Contains(strings.ToLower(line), "addauth") && line == base.PrintableName(line) && (len(h.lines) == 0 || h.At(0) != line) {
		h.lines = append(h.lines, line)
	}
}

// Add leaves it to the shell, which knows what to keep.
func (*history) Add(string) {}

func (h *history) Len() int { return len(h.lines) }

func (h *history) At(back int) string { return h.lines[len(h.lines)-1-back] }

func (h *history) load(file string) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		h.remember(strings.TrimSpace(line))
	}
	return err
}

func (h *history) save(file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(strings.Join(h.lines[max(0, len(h.lines)-historySize):], "\n")), 0o600)
}

func (s *Shell) printHistory() error {
	const shown = 20
	var lines []string
	for i := max(0, s.history.Len()-shown); i < s.history.Len(); i++ {
		lines = append(lines, fmt.Sprintf("%d - %s", i, s.history.lines[i]))
	}
	return s.println(strings.Join(lines, "\n"))
}

func (s *Shell) redo(*pflag.FlagSet) action {
	return func(ctx context.Context, args []string) error {
		n, err := strconv.Atoi(args[0])
		if err != nil || n < 0 || n >= len(s.history.lines) {
			return failf(statusUsage, "there is no command number %q; 'history' lists them", args[0])
		}
		return s.runLine(ctx, s.history.lines[n])
	}
}
