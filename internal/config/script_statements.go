package config

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"
)

// truth says whether a statement is reached, or succeeds. Min is "and", and max is "or".
type truth int8

const (
	no truth = iota
	maybe
	yes
)

func (t truth) not() truth { return yes - t }

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

func (r *scriptReader) followAll(statements []*syntax.Stmt, reached truth) (succeeds truth) {
	succeeds = yes
	for _, statement := range statements {
		succeeds = r.follow(statement, reached)
	}
	return succeeds
}

// follow does what a statement does to the variables. Pipes and subshells do nothing to them.
func (r *scriptReader) follow(statement *syntax.Stmt, reached truth) (succeeds truth) {
	if reached = min(reached, r.goesOn); reached == no || statement.Background || r.err != nil {
		return maybe
	}
	succeeds, inDoubt := maybe, min(reached, maybe)
	switch c := statement.Cmd.(type) {
	case *syntax.CallExpr:
		succeeds = r.call(c, reached)
	case *syntax.DeclClause:
		if c.Variant.Value == "local" {
			reached = inDoubt
		}
		r.assignAll(c.Args, reached)
	case *syntax.TestClause:
		succeeds = r.doubleBrackets(c.X)
	case *syntax.Block:
		succeeds = r.followAll(c.Stmts, reached)
	case *syntax.BinaryCmd:
		succeeds = r.andOr(c, reached)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			holds := r.followAll(c.Cond, reached)
			r.followAll(c.Then, min(reached, holds))
			reached = min(reached, holds.not())
		}
	case *syntax.CaseClause:
		for _, item := range c.Items {
			r.followAll(item.Stmts, inDoubt)
		}
	case *syntax.ForClause:
		if each, ok := c.Loop.(*syntax.WordIter); ok {
			r.env[each.Name.Value] = r.mark(each)
		}
		r.followAll(c.Do, inDoubt)
	case *syntax.WhileClause:
		r.followAll(slices.Concat(c.Cond, c.Do), inDoubt)
	case *syntax.FuncDecl:
		if c.Name != nil {
			r.functions[c.Name.Value] = shellFunction{r.file, c.Body}
		}
	}
	if statement.Negated {
		return succeeds.not()
	}
	return succeeds
}

func (r *scriptReader) andOr(c *syntax.BinaryCmd, reached truth) (succeeds truth) {
	switch c.Op { //nolint:exhaustive // The others are pipes.
	case syntax.AndStmt:
		first := r.follow(c.X, reached)
		return min(first, r.follow(c.Y, min(reached, first)))
	case syntax.OrStmt:
		first := r.follow(c.X, reached)
		return max(first, r.follow(c.Y, min(reached, first.not())))
	}
	return maybe
}

func (r *scriptReader) call(c *syntax.CallExpr, reached truth) (succeeds truth) {
	if len(c.Args) == 0 {
		r.assignAll(c.Assigns, reached)
		return maybe
	}
	name, args := c.Args[0].Lit(), c.Args[1:]
	if f, defined := r.functions[name]; defined {
		r.spend(int(f.body.End().Offset() - f.body.Pos().Offset()))
		r.enter(f.file, reached, f.body)
		return maybe
	}
	switch name {
	case "[":
		return r.test(args[:max(len(args)-1, 0)])
	case "test":
		return r.test(args)
	case "return":
		r.goesOn = min(r.goesOn, reached.not())
	case ".", "source":
		if len(args) == 0 || !r.include(r.expand(args[0], reached), reached) {
			r.unread = append(r.unread, r.place(c))
		}
	case "eval":
		r.unread = append(r.unread, r.place(c))
	case ":":
		for _, arg := range args { // For the sake of ${name:=value}.
			r.expand(arg, reached)
		}
	case "unset":
		for _, arg := range args {
			r.set(arg.Lit(), "", c, reached)
		}
	case "read":
		for _, arg := range args {
			r.set(arg.Lit(), r.mark(c), c, reached)
		}
	}
	return maybe
}

func (r *scriptReader) include(path string, reached truth) (wasRead bool) {
	_, place := r.doubtIn(path)
	return place == "" && r.readFile(path, reached) == nil
}

// test decides the arguments of [ or test, unless a shell would split one or expand it as a pattern.
func (r *scriptReader) test(args []*syntax.Word) truth {
	var operands []string
	for _, arg := range args {
		value := r.expand(arg, maybe)
		_, startsQuoted := arg.Parts[0].(*syntax.DblQuoted)
		if isBare := !startsQuoted || len(arg.Parts) > 1; isBare && (value == "" || strings.ContainsAny(value, " \t\n*?[")) {
			return maybe
		}
		operands = append(operands, value)
	}
	return r.decide(operands...)
}

func (r *scriptReader) doubleBrackets(test syntax.TestExpr) truth {
	switch t := test.(type) {
	case *syntax.UnaryTest:
		if t.Op == syntax.TsNot {
			return r.doubleBrackets(t.X).not()
		} else if x, ok := t.X.(*syntax.Word); ok {
			return r.decide(t.Op.String(), r.expand(x, maybe))
		}
	case *syntax.BinaryTest:
		x, isWord := t.X.(*syntax.Word)
		if y, ok := t.Y.(*syntax.Word); ok && isWord {
			if pattern := r.expand(y, maybe); !strings.ContainsAny(pattern, "*?[(") {
				return r.decide(r.expand(x, maybe), t.Op.String(), pattern)
			}
		}
	}
	return maybe
}

// decide knows the tests of text and of files that such scripts make.
func (r *scriptReader) decide(operands ...string) truth {
	if _, place := r.doubtIn(strings.Join(operands, "")); place != "" {
		return maybe
	}
	switch n := len(operands); {
	case n == 3 && slices.Contains([]string{"=", "==", "!="}, operands[1]):
		return truthOf((operands[0] == operands[2]) != (operands[1] == "!="))
	case n > 1 && n < 5 && operands[0] == "!":
		return r.decide(operands[1:]...).not()
	case n == 1:
		return truthOf(operands[0] != "")
	case n != 2:
		return maybe
	}
	switch op, operand := operands[0], operands[1]; op {
	case "-n", "-z":
		return truthOf((operand == "") == (op == "-z"))
	case "-r":
		return truthOf(unix.Access(operand, unix.R_OK) == nil)
	case "-e", "-f", "-d":
		info, err := os.Stat(operand)
		return truthOf(err == nil && (op == "-e" || info.IsDir() == (op == "-d")))
	}
	return maybe
}
