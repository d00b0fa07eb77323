package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// This file reads the variables that shell scripts set, without running them.
//
// Invariant: a word of a value is either what a shell would have made, or is known
// to be in doubt. It is in doubt if it hangs on a command, or on a condition that
// only a shell could decide. The caller says which such words it can do without.

const (
	maxScriptBytes = 1 << 20 // Of all text that is read or expanded.
	maxScriptDepth = 16      // Of scripts and functions inside each other.
)

var errScriptTooLarge = errors.New("its text and values come to more than 1 MiB, or it reads itself; check that it only sets variables")

// readScripts adds to env the assignments of those scripts that exist, and of the scripts
// that they read. A word in doubt is left out, unless matters says that one which
// starts so would count in that variable; that is an error. It returns the places
// that name a script which it could not read.
func readScripts(env map[string]string, matters func(name, start string) bool, paths ...string) (unread []string, err error) {
	r := scriptReader{env: env, functions: map[string]shellFunction{}, scriptFrame: scriptFrame{entered: yes}}
	for _, path := range paths {
		if err := r.readFile(path, yes); err != nil {
			return nil, err
		}
		if r.err != nil {
			return nil, fmt.Errorf("%s: %w", path, r.err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if _, place := r.doubtIn(env[name]); place == "" {
			continue
		}
		var certain []string
		var doubt error
		for word := range strings.FieldsSeq(env[name]) {
			if start, place := r.doubtIn(word); place == "" {
				certain = append(certain, word)
			} else if doubt == nil && matters(name, start) {
				option, _, _ := strings.Cut(start, "=") // What follows may be a secret.
				if !strings.HasPrefix(option, "-D") {
					option = "a word"
				}
				doubt = fmt.Errorf("%s: only a shell could tell the value of %.100s in %s; write it with no command or condition", place, option, name)
			}
		}
		env[name], err = strings.Join(certain, " "), errors.Join(err, doubt)
	}
	return r.unread, err
}

type scriptReader struct {
	env       map[string]string
	functions map[string]shellFunction
	doubts    []string // The place in a script that each mark stands for.
	unread    []string

	scriptFrame
	size int
	err  error // It ends the reading.
}

// scriptFrame is the script or function that is being followed.
type scriptFrame struct {
	file    string
	depth   int
	entered truth // Whether a shell would have come here.
	goesOn  truth // Whether it would then not have returned yet.
}

type shellFunction struct {
	file string
	body *syntax.Stmt
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readFile passes over a script that is missing, as a shell does. It returns a failure to open one.
func (r *scriptReader) readFile(path string, reached truth) error {
	text, err := vfs.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) || !r.spend(len(text)) {
		return nil
	} else if err != nil {
		return err
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(lineEnds.Replace(string(text))), path)
	if err != nil {
		r.err = fmt.Errorf("%w; correct the script", err)
	} else {
		r.enter(path, reached, script.Stmts...)
	}
	return nil
}

// enter follows the statements of a script or a function.
func (r *scriptReader) enter(file string, reached truth, statements ...*syntax.Stmt) {
	if r.depth == maxScriptDepth {
		r.err = errScriptTooLarge
		return
	}
	outer := r.scriptFrame
	r.scriptFrame = scriptFrame{file: file, depth: outer.depth + 1, entered: min(outer.entered, reached), goesOn: yes}
	r.followAll(statements, yes)
	r.scriptFrame = outer
}

// spend counts work against the limit, and reports whether the reading goes on.
func (r *scriptReader) spend(bytes int) bool {
	if r.size += bytes; r.size > maxScriptBytes && r.err == nil {
		r.err = errScriptTooLarge
	}
	return r.err == nil
}

func (r *scriptReader) place(node syntax.Node) string {
	return fmt.Sprintf("%s:%d", r.file, node.Pos().Line())
}
