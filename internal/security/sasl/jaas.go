package sasl

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads Java's login configuration files.
//
// Invariant: an error gives a line and what belongs there, but none of the
// file's text, as any word of it may be a password.

// JAASFile holds the login modules of each section, by the section's name.
type JAASFile map[string][]JAASModule

// JAASModule is one entry of a section.
type JAASModule struct {
	Class   string
	Options map[string]string
	Line    int
}

// ParseJAAS reads the text of a file.
func ParseJAAS(text string) (JAASFile, error) {
	p := &jaasParser{rest: text, line: 1}
	file := JAASFile{}
	for p.advance(); p.token != "" && p.err == nil; {
		line, name := p.line, p.value("the name of a section")
		if _, taken := file[name]; taken && p.err == nil {
			return nil, fmt.Errorf("line %d: an earlier section has this name; merge the two, or remove one", line)
		}
		p.expect("{", "a { after the section's name")
		modules := []JAASModule{}
		for p.token != "}" && p.err == nil {
			modules = append(modules, p.module())
		}
		p.expect("}", "a }")
		p.expect(";", "a ; after the section's }")
		file[name] = modules
	}
	return file, p.err
}

type jaasParser struct {
	rest  string
	token string // Empty at the end.
	line  int
	err   error
}

func (p *jaasParser) module() JAASModule {
	m := JAASModule{Line: p.line, Options: map[string]string{}}
	m.Class = p.value("the class of a login module, or a }")
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.token)) {
		p.fail(`the word "required" after a module's class (a ; belongs only after its last option)`)
	}
	for p.advance(); p.token != ";" && p.err == nil; {
		name := p.value("an option, or a ; after the last one")
		p.expect("=", "an = after the option's name (put a value in double quotes if it is more than one word)")
		m.Options[name] = p.value("the option's value, in plain double quotes")
	}
	p.advance()
	return m
}

const jaasWordPattern = `[\pL\pN_$*.-]+`

var (
	jaasBlank  = regexp.MustCompile(`\A(?:[\s\pZ]+|//[^\r\n]*|/\*(?s:.*?)\*/)`)
	jaasToken  = regexp.MustCompile(`\A(?:` + jaasWordPattern + `|"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'|(?s:.))`)
	jaasWord   = regexp.MustCompile(`\A` + jaasWordPattern + `\z`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{0,2}|[4-7][0-7]?|.)`)
)

func (p *jaasParser) advance() {
	for skipped := jaasBlank.FindString(p.rest); skipped != ""; skipped = jaasBlank.FindString(p.rest) {
		p.line += strings.Count(skipped, "\n")
		p.rest = p.rest[len(skipped):]
	}
	p.token = jaasToken.FindString(p.rest)
	p.rest = p.rest[len(p.token):]
}

func (p *jaasParser) expect(token, what string) {
	if p.token != token {
		p.fail(what)
	}
	p.advance()
}

// value takes a word or a quoted string.
func (p *jaasParser) value(what string) string {
	text := p.token
	switch {
	case strings.ContainsRune(text, '\uFFFD'):
		p.fail("UTF-8 text; save the file as UTF-8")
	case jaasWord.MatchString(text):
	case len(text) > 1 && (text[0] == '"' || text[0] == '\''):
		text = jaasEscape.ReplaceAllStringFunc(text[1:len(text)-1], unescapeJAAS)
	default:
		p.fail(what)
	}
	p.advance()
	return text
}

// unescapeJAAS follows Java's StreamTokenizer, which drops a backslash that it does not know.
func unescapeJAAS(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", sequence[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return sequence[1:]
}

func (p *jaasParser) fail(want string) {
	switch {
	case p.err != nil:
	case p.token == "#":
		p.err = fmt.Errorf("line %d: # starts no comment in a JAAS file; write //, or put the value in double quotes", p.line)
	default:
		p.err = fmt.Errorf("line %d: expected %s", p.line, want)
	}
}
