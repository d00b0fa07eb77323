package tlsconf

import (
	"encoding/asn1"
	"encoding/hex"
	"slices"
	"strings"
)

// This file handles X.500 distinguished names as Java does, since ACLs in the
// x509 scheme hold them as text, and that text is compared byte for byte.

type dnAttribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// dnAttributeSET is a part of a name. Package asn1 goes by the suffix.
type dnAttributeSET []dnAttribute

// dnKeywords are the types that RFC 2253 names. Any other is printed as numbers and hex.
var dnKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

var stringTags = []int{
	asn1.TagPrintableString, asn1.TagT61String, asn1.TagIA5String, asn1.TagGeneralString, asn1.TagBMPString, asn1.TagUTF8String,
}

// FormatDN prints a DER name, such as a certificate's raw subject, as X500Principal.getName does.
func FormatDN(der []byte) (string, error) {
	var name []dnAttributeSET
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return "", err
	}
	var parts []string
	for _, set := range slices.Backward(name) {
		texts := make([]string, len(set))
		for i, a := range set {
			texts[i] = a.String()
		}
		parts = append(parts, strings.Join(texts, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a dnAttribute) String() string {
	keyword, known := dnKeywords[a.Type.String()]
	if !known {
		keyword = a.Type.String()
	}
	if !known || a.Value.Class != asn1.ClassUniversal || !slices.Contains(stringTags, a.Value.Tag) {
		return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
	}
	return keyword + "=" + escapeDN(string(a.Value.Bytes))
}

// escapeDN reads every kind of string as UTF-8, as Java 17 does.
func escapeDN(value string) string {
	const blanks = " \r"
	start, end := len(value)-len(strings.TrimLeft(value, blanks)), len(strings.TrimRight(value, blanks))
	var b strings.Builder
	for i, r := range value {
		switch {
		case r == 0:
			b.WriteString(`\00`)
		case i < start, i >= end, strings.ContainsRune(`,=+<>#;"\`, r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
