package config

import (
	"regexp"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A mark is a character of Unicode's last private plane. In a value it stands for
// text that is not known, and at the end of a word for a word that may not be there.
const (
	firstMark = '\U00100000'
	markCost  = 32 // So that the limit is reached before the marks run out.
)

func (r *scriptReader) mark(at syntax.Node) string {
	if !r.spend(markCost) {
		return ""
	}
	r.doubts = append(r.doubts, r.place(at))
	return string(firstMark + rune(len(r.doubts)-1))
}

// doubtIn returns the text before the first mark and that mark's place, or no place.
func (r *scriptReader) doubtIn(text string) (start, place string) {
	for i, c := range text {
		if n := int(c - firstMark); n >= 0 && n < len(r.doubts) {
			return text[:i], r.doubts[n]
		}
	}
	return text, ""
}

func (r *scriptReader) assignAll(assignments []*syntax.Assign, reached truth) {
	for _, a := range assignments {
		if a.Name == nil || a.Naked {
			continue
		}
		value := r.expand(a.Value, reached)
		if a.Array != nil || a.Index != nil {
			value = r.mark(a)
		}
		if a.Append {
			value = r.lookUp(a.Name.Value, a) + value
		}
		r.set(a.Name.Value, value, a, reached)
	}
}

func (r *scriptReader) set(name, value string, at syntax.Node, reached truth) {
	if min(reached, r.entered) == maybe {
		value = r.either(r.lookUp(name, at), value, at)
	}
	r.env[name] = value
}

// either returns the words of two values that a variable may have, with a mark on those that only one has.
func (r *scriptReader) either(old, next string, at syntax.Node) string {
	if old == next {
		return old
	}
	var words []string
	mark, left := r.mark(at), strings.Fields(old)
	for word := range strings.FieldsSeq(next) {
		if len(left) > 0 && left[0] == word {
			words, left = append(words, word), left[1:]
		} else {
			words = append(words, word+mark)
		}
	}
	for _, word := range left {
		words = append(words, word+mark)
	}
	value := strings.Join(words, " ")
	// A space at either end keeps these words apart from what is put next to them.
	if strings.TrimLeftFunc(old, unicode.IsSpace) != old || strings.TrimLeftFunc(next, unicode.IsSpace) != next {
		value = " " + value
	}
	if strings.TrimRightFunc(old, unicode.IsSpace) != old || strings.TrimRightFunc(next, unicode.IsSpace) != next {
		value += " "
	}
	return value
}

// setByShell matches the variables that a script finds set although they are not in
// the environment: by the shell, or by the script of Apache's that reads it.
var setByShell = regexp.MustCompile(`^(\W|\d+|BASH\w*|E?UID|PPID|HOST(NAME|TYPE)|OSTYPE|MACHTYPE|PWD|RANDOM|SECONDS|ZOOBIN(DIR)?|ZOOKEEPER_PREFIX)$`)

func (r *scriptReader) lookUp(name string, at syntax.Node) string {
	value, isSet := r.env[name]
	switch {
	case !r.spend(len(value)):
		return ""
	case !isSet && setByShell.MatchString(name):
		return r.mark(at)
	}
	return value
}

// expand returns a word's value. Each part is expanded alone, so that one that is not known spoils no other.
func (r *scriptReader) expand(word *syntax.Word, reached truth) string {
	if word == nil {
		return ""
	}
	var value strings.Builder
	for _, part := range word.Parts {
		quoted, isQuoted := part.(*syntax.DblQuoted)
		if !isQuoted {
			value.WriteString(r.expandPart(part, part, reached))
			continue
		}
		for _, inner := range quoted.Parts {
			value.WriteString(r.expandPart(inner, &syntax.DblQuoted{Parts: []syntax.WordPart{inner}}, reached))
		}
	}
	return value.String()
}

// expandPart takes a part, and the same with any quotes that it stands in.
func (r *scriptReader) expandPart(part, withQuotes syntax.WordPart, reached truth) string {
	if value, ok := r.expandVariable(part, reached); ok {
		return value
	}
	if multiplies(part) {
		return r.mark(part)
	}
	isKnown := true
	lookUp := func(name string) string {
		value := r.lookUp(name, part)
		_, place := r.doubtIn(value)
		isKnown = isKnown && place == ""
		return value
	}
	// With no way given to run a command, the library fails on one.
	value, err := expand.AssignValue(&expand.Config{Env: expand.FuncEnviron(lookUp)}, &syntax.Word{Parts: []syntax.WordPart{withQuotes}})
	if err != nil || !isKnown {
		return r.mark(part)
	}
	return value
}

// expandVariable does $name, ${name:-}, and ${name:=default}, which keep the words of a value and so its marks.
func (r *scriptReader) expandVariable(part syntax.WordPart, reached truth) (value string, ok bool) {
	p, ok := part.(*syntax.ParamExp)
	if !ok || p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return "", false
	}
	switch name := p.Param.Value; {
	case p.Exp == nil, p.Exp.Word == nil && (p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull):
		return r.lookUp(name, p), true
	case (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull) && r.lookUp(name, p) == "":
		r.set(name, r.expand(p.Exp.Word, reached), p, reached)
		return r.lookUp(name, p), true
	}
	return "", false
}

// multiplies reports whether part has a ${name//old/new}, whose size is the product of two that are bounded.
func multiplies(part syntax.WordPart) (found bool) {
	syntax.Walk(part, func(node syntax.Node) bool {
		if p, ok := node.(*syntax.ParamExp); ok && p.Repl != nil && p.Repl.All {
			found = true
		}
		return !found
	})
	return found
}
