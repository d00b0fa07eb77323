package tlsconf

import (
	"slices"
	"strings"
)

const (
	spaces       = " \t\n\f\r"
	digits       = "0123456789"
	hexDigits    = digits + "abcdefABCDEF"
	dnSeparators = ",;+"
)

var parsedKeywords = strings.Fields("CN C L S ST STREET O OU T IP DC UID DNQ DNQUALIFIER SURNAME GIVENNAME INITIALS GENERATION " +
	"EMAIL EMAILADDRESS SERIALNUMBER")

// IsValidDN reports whether text is a name in one of the forms that X500Principal
// parses. It runs while other writes wait, where a regular expression is too slow.
func IsValidDN(text string) bool {
	if text == "" {
		return true
	}
	for {
		kind, value, ok := strings.Cut(text, "=")
		if !ok || !isDNType(strings.ToUpper(strings.Trim(kind, spaces))) {
			return false
		}
		rest, ok := cutDNValue(strings.TrimLeft(value, " \n"))
		if !ok || rest == "" {
			return ok
		}
		if !isAny(rest[0], dnSeparators) {
			return false
		}
		text = rest[1:]
	}
}

func isAny(b byte, of string) bool { return strings.IndexByte(of, b) >= 0 }

func isDNType(kind string) bool {
	if slices.Contains(parsedKeywords, kind) {
		return true
	}
	first, arcs, _ := strings.Cut(strings.TrimPrefix(kind, "OID."), ".")
	for arc := range strings.SplitSeq(arcs, ".") {
		if arc == "" || strings.TrimLeft(arc, digits) != "" {
			return false
		}
	}
	return first == "0" || first == "1" || first == "2"
}

// cutDNValue returns what follows a value that is in hex, in quotes or bare.
func cutDNValue(text string) (rest string, ok bool) {
	if encoded, isHex := strings.CutPrefix(text, "#"); isHex {
		rest = strings.TrimLeft(encoded, hexDigits)
		length := len(encoded) - len(rest)
		return rest, length >= 4 && length%2 == 0
	}
	if quoted, isQuoted := strings.CutPrefix(text, `"`); isQuoted {
		rest, ok = strings.CutPrefix(skipEscaped(quoted, `"`), `"`)
		return strings.TrimLeft(rest, " "), ok
	}
	return skipEscaped(text, dnSeparators+`<>"`), true
}

// skipEscaped stops at any of ends that is not escaped, or at a bad escape.
func skipEscaped(text, ends string) string {
	for text != "" && !isAny(text[0], ends) {
		switch {
		case text[0] != '\\':
			text = text[1:]
		case len(text) > 1 && isAny(text[1], ",=+<>#;\"\\ \n"):
			text = text[2:]
		case len(text) > 2 && isAny(text[1], hexDigits) && isAny(text[2], hexDigits):
			text = text[3:]
		default:
			return text
		}
	}
	return text
}
