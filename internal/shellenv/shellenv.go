// Package shellenv reads the variables that a shell script sets, without running it.
package shellenv

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const maxBytes = 1 << 20

var errTooLarge = errors.New("its text or a value is larger than 1 MiB; check that it only sets variables")

// Source adds a script's assignments to env. It follows those that stand alone
// and need no command. If the value of a variable that matters hangs on
// anything else, that is an error. It returns the places that read another
// script, which it does not follow.
func Source(path string, env map[string]string, matters func(name string) bool) (unread []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := &io.LimitedReader{R: transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), N: maxBytes + 1}
	script, err := syntax.NewParser().Parse(text, path)
	if text.N == 0 {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	} else if err != nil {
		return nil, fmt.Errorf("%w; correct the script", err)
	}
	r := reader{env: env, unknown: map[string]uint{}}
	for _, statement := range script.Stmts {
		r.read(statement)
		if r.size > maxBytes {
			return nil, fmt.Errorf("%s: %w", path, errTooLarge)
		}
	}
	for name, line := range r.unknown {
		if matters(name) {
			err = errors.Join(err, fmt.Errorf("%s:%d: only a shell could tell the value of %s; "+
				"assign it on a line of its own, with no command or condition", path, line, name))
		}
	}
	for _, line := range r.includes {
		unread = append(unread, fmt.Sprintf("%s:%d", path, line))
	}
	return unread, err
}

type reader struct {
	env      map[string]string
	unknown  map[string]uint // The line that left each variable's value in doubt.
	includes []uint          // The lines that read another script.
	size     int             // Of all expansions so far.
}

func (r *reader) read(statement *syntax.Stmt) {
	assignments := plainAssignments(statement)
	for _, a := range assignments {
		r.assign(a)
	}
	if assignments != nil {
		return
	}
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && !node.Naked {
				r.unknown[node.Name.Value] = node.Pos().Line()
			}
		case *syntax.CallExpr:
			r.noteCommand(node)
		}
		return true
	})
}

func plainAssignments(statement *syntax.Stmt) []*syntax.Assign {
	switch command := statement.Cmd.(type) {
	case *syntax.DeclClause:
		return command.Args
	case *syntax.CallExpr:
		if len(command.Args) == 0 {
			return command.Assigns
		}
	}
	return nil
}

func (r *reader) noteCommand(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	switch line := call.Pos().Line(); call.Args[0].Lit() {
	case ".", "source", "eval":
		r.includes = append(r.includes, line)
	case "unset":
		for _, name := range call.Args[1:] {
			r.unknown[name.Lit()] = line
		}
	}
}

func (r *reader) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked || r.size > maxBytes {
		return
	}
	name, known := a.Name.Value, a.Array == nil && a.Index == nil
	if multiplies(a) {
		r.unknown[name] = a.Pos().Line()
		return
	}
	lookUp := func(other string) string {
		if _, doubted := r.unknown[other]; doubted {
			known = false
		}
		r.size += len(r.env[other])
		if r.size > maxBytes {
			return ""
		}
		return r.env[other]
	}
	// With no way given to run a command, the library fails on one.
	value, err := expand.Literal(&expand.Config{Env: expand.FuncEnviron(lookUp)}, a.Value)
	if a.Append {
		value = lookUp(name) + value
	}
	if err != nil || !known {
		r.unknown[name] = a.Pos().Line()
		return
	}
	r.env[name] = value
	delete(r.unknown, name)
}

// multiplies reports whether a has a ${name//old/new}, whose size is the product of two that are bounded.
func multiplies(a *syntax.Assign) (found bool) {
	syntax.Walk(a, func(node syntax.Node) bool {
		if p, ok := node.(*syntax.ParamExp); ok && p.Repl != nil && p.Repl.All {
			found = true
		}
		return !found
	})
	return found
}
