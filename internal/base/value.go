package base

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// This file reads the values that operators type, in settings and in server lines.
// Each error gives the cause and the remedy.

var (
	inlineComment = regexp.MustCompile(`(^|[\s\pZ])#`)
	outerQuote    = regexp.MustCompile(`^["'“”‘’]|["'“”‘’]$`)
	hostName      = regexp.MustCompile(`^[\w.-]+$`)
)

// Trim drops the white space and invisible marks that pasted text carries.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf) })
}

// CheckPlain refuses a value that would be read otherwise than it was meant.
func CheckPlain(value string) error {
	switch {
	case strings.ContainsRune(value, unicode.ReplacementChar):
		return errors.New("holds bytes that are not UTF-8; save the file as UTF-8")
	case inlineComment.MatchString(value):
		return errors.New("a # comment after a value counts as part of it; move the comment to its own line")
	case outerQuote.MatchString(value):
		return errors.New("quotes count as part of the value; remove them")
	case strings.Contains(value, "${"):
		return errors.New("variables are not expanded; write the value itself")
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("holds a control character; remove it, or double the backslash that made it")
	}
	return nil
}

// ParseNumber reads a whole number from least to most. Radix is the base of [strconv.ParseInt].
func ParseNumber(value string, radix int, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(value, radix, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, errors.New("not a whole number; write digits alone, with no unit or separator")
	case err != nil, n < least, n > most:
		return 0, fmt.Errorf("out of range; use a number from %d to %d", least, most)
	}
	return n, nil
}

// ParseChoice returns the option that value spells, in any letter case.
func ParseChoice(value string, options ...string) (string, error) {
	for _, option := range options {
		if strings.EqualFold(value, option) {
			return option, nil
		}
	}
	return "", fmt.Errorf("unknown value; use one of %q", options)
}

// ParseHost reads an IP address or a host name, and drops any brackets.
func ParseHost(value string) (string, error) {
	host := strings.Trim(value, "[]")
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return "", errors.New("not an IP address or host name; write one alone, without a port")
	}
	return host, nil
}
