package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	ctrlC = 3
	// clearLine is Ctrl-E, then Ctrl-U.
	clearLine = "\x05\x15"
	// maxTyped is where the line editor begins to drop keys.
	maxTyped = 4096
	// maxChoices bounds what Tab lists.
	maxChoices = 100
)

// Interact prompts for commands until quit, Ctrl-D or the end of ctx. It keeps
// them in historyFile, unless that is "".
func (s *Shell) Interact(ctx context.Context, in, out *os.File, historyFile string) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer term.Restore(int(in.Fd()), before) //nolint:errcheck // It fails only if the terminal has gone.
	defer s.Close()                          // Events need the terminal as it is.

	keys := &keyboard{ctx: ctx, typed: make(chan byte, maxTyped), Writer: out}
	go keys.listen(in)
	screen := term.NewTerminal(keys, "")
	screen.History = &s.history
	screen.AutoCompleteCallback = func(line string, pos int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		extended, choices := s.complete(ctx, line[:pos])
		if len(choices) > maxChoices {
			fmt.Fprintln(screen, "Over", maxChoices, "choices; type more")
		} else if choices != nil {
			fmt.Fprintln(screen, bracketed(choices))
		}
		return extended + line[pos:], len(extended), true
	}
	s.In, s.Out, s.Err, s.Progress = nil, screen, screen, screen
	s.IsTerminal, s.isPrompting = true, true
	fmt.Fprintln(screen, "Tab completes, 'help' lists the commands, and Ctrl-D leaves.")
	if historyFile != "" {
		s.warn(s.history.load(historyFile))
		defer func() { s.warn(s.history.save(historyFile)) }()
	}
	return s.prompt(screen, keys, out)
}

func (s *Shell) prompt(screen *term.Terminal, keys *keyboard, out *os.File) error {
	for {
		if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
			s.warn(screen.SetSize(width, height))
		}
		where := "not connected"
		if s.isConnected() {
			where = s.link.addr + base.PrintableName(s.Chroot)
		}
		screen.SetPrompt(where + "> ")
		line, err := screen.ReadLine()
		switch {
		case errors.Is(err, io.EOF):
			_, err = fmt.Fprint(out, "\r\n")
			return err
		case err != nil:
			return err
		case utf8.RuneCountInString(line) >= maxTyped:
			s.warn(fmt.Errorf("a line holds less than %d characters, so this one was not run; 'set -f' reads a file", maxTyped))
			continue
		}
		ctx, cancel := context.WithCancel(keys.ctx)
		keys.interrupt.Store(&cancel)
		err = s.runLine(ctx, closeQuote(line))
		keys.interrupt.Store(nil)
		cancel()
		if errors.Is(err, errQuit) {
			return nil
		}
		s.warn(err)
	}
}

func (s *Shell) warn(err error) {
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(s.Err, "Interrupted.")
	} else if err != nil {
		fmt.Fprintln(s.Err, base.PrintableLines(err.Error()))
	}
}

// keyboard stands between a raw terminal and the line editor, so that Ctrl-C stops
// a command or clears the line, and never ends the shell.
type keyboard struct {
	io.Writer
	ctx       context.Context
	typed     chan byte
	interrupt atomic.Pointer[context.CancelFunc]
}

func (k *keyboard) listen(in io.Reader) {
	defer close(k.typed)
	for r := bufio.NewReader(in); ; {
		key, err := r.ReadByte()
		switch cancel := k.interrupt.Load(); {
		case err != nil:
			return
		case key != ctrlC:
			k.typed <- key
		case cancel != nil:
			(*cancel)()
		default:
			k.typed <- clearLine[0]
			k.typed <- clearLine[1]
		}
	}
}

func (k *keyboard) Read(p []byte) (int, error) {
	select {
	case key, ok := <-k.typed:
		if ok {
			return copy(p, []byte{key}), nil
		}
	case <-k.ctx.Done():
	}
	return 0, io.EOF
}
