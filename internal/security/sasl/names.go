package sasl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Name is a principal, service/host@realm. One with no realm is all service.
type Name struct{ Service, Host, Realm string }

var namePattern = regexp.MustCompile(`\A([^/@]*)(?:/([^/@]*))?@([^/@]*)\z`)

// ParseName reports false if text has an @ and yet is no principal.
func ParseName(text string) (Name, bool) {
	if parts := namePattern.FindStringSubmatch(text); parts != nil {
		return Name{parts[1], parts[2], parts[3]}, true
	}
	return Name{Service: text}, !strings.Contains(text, "@")
}

// Naming turns the name that a client has proved into the one that ACLs use.
type Naming struct {
	Rules                   Rules
	DefaultRealm            string
	RemoveHost, RemoveRealm bool
}

// ID returns the name for ACLs. One that no rule shortens stays whole, host and realm included.
func (n Naming) ID(proved string) (string, error) {
	name, ok := ParseName(proved)
	if !ok {
		return "", fmt.Errorf("no ACL can name %q; use the form user@REALM or service/host@REALM", proved)
	}
	id, ok := n.shorten(name)
	if !ok {
		return proved, nil
	}
	if name.Host != "" && !n.RemoveHost {
		id += "/" + name.Host
	}
	if !n.RemoveRealm {
		id += "@" + name.Realm
	}
	return id, nil
}

func (n Naming) shorten(name Name) (string, bool) {
	if name.Realm == "" {
		return "", false
	}
	for _, r := range n.Rules {
		if short, ok := r.apply(name, n.DefaultRealm); ok {
			return short, !strings.ContainsAny(short, "/@")
		}
	}
	return "", false
}

// Rules are auth_to_local rules. The first that fits a name decides.
type Rules []rule

// DefaultRules returns the rule DEFAULT, which shortens the names of the default realm.
func DefaultRules() Rules { return Rules{{}} }

type rule struct {
	parts       int // How many come before the realm. It is 0 for DEFAULT.
	format      string
	filter      *regexp.Regexp // Nil lets all pass.
	search      *regexp.Regexp // Nil replaces nothing.
	replacement string
	everywhere  bool
}

var (
	rulePattern = regexp.MustCompile(`\A(?:DEFAULT|RULE:\[([1-9]):([^\]]*)\](\([^)]*\))?(s/([^/]*)/([^/]*)/(g)?)?)\s*`)
	partNumber  = regexp.MustCompile(`\$\d*`)
	// javaReference is a group's number, or an escaped character, in a Java replacement.
	javaReference = regexp.MustCompile(`\$\d|\\.`)
)

// ParseRules reads rules such as "RULE:[2:$1@$0](.*@OTHER)s/@.*// DEFAULT".
func ParseRules(text string) (rules Rules, err error) {
	for text = strings.TrimSpace(text); text != ""; {
		match := rulePattern.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("no rule starts at %.40q; write DEFAULT, or RULE:[2:$1@$0](pattern)s/from/to/", text)
		}
		r, err := newRule(match)
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", len(rules)+1, err)
		}
		rules, text = append(rules, r), text[len(match[0]):]
	}
	return rules, nil
}

func newRule(match []string) (r rule, err error) {
	parts, format, filter, substitution, search, replacement := match[1], match[2], match[3], match[4], match[5], match[6]
	if parts == "" {
		return rule{}, nil
	}
	r = rule{parts: int(parts[0] - '0'), format: format, everywhere: match[7] != ""}
	for _, reference := range partNumber.FindAllString(format, -1) {
		if n, err := strconv.Atoi(reference[1:]); err != nil || n > r.parts {
			return r, fmt.Errorf("%s is no part of the name; use $0 for the realm, or $1 to $%d", reference, r.parts)
		}
	}
	var filterErr, searchErr error
	if filter != "" {
		r.filter, filterErr = regexp.Compile(`\A` + filter + `\z`)
	}
	if substitution != "" {
		r.search, searchErr = regexp.Compile(search)
	}
	if err := errors.Join(filterErr, searchErr); err != nil {
		return r, fmt.Errorf("%w; write it in RE2 syntax", err)
	}
	r.replacement = javaReference.ReplaceAllStringFunc(replacement, func(reference string) string {
		if reference[0] == '$' {
			return "${" + reference[1:] + "}"
		}
		return strings.ReplaceAll(reference[1:], "$", "$$")
	})
	return r, nil
}

func (r rule) apply(name Name, defaultRealm string) (string, bool) {
	if r.parts == 0 {
		return name.Service, name.Realm == defaultRealm
	}
	parts := []string{name.Realm, name.Service}
	if name.Host != "" {
		parts = append(parts, name.Host)
	}
	if len(parts)-1 != r.parts {
		return "", false
	}
	text := partNumber.ReplaceAllStringFunc(r.format, func(reference string) string {
		n, _ := strconv.Atoi(reference[1:]) // ParseRules has checked it.
		return parts[n]
	})
	switch {
	case r.filter != nil && !r.filter.MatchString(text):
		return "", false
	case r.search == nil:
	case r.everywhere:
		text = r.search.ReplaceAllString(text, r.replacement)
	default:
		if at := r.search.FindStringSubmatchIndex(text); at != nil {
			text = text[:at[0]] + string(r.search.ExpandString(nil, r.replacement, text, at)) + text[at[1]:]
		}
	}
	return text, true
}
