package dn

import (
	"encoding/asn1"
	"testing"
)

func TestFormat(t *testing.T) {
	of := func(tag int, value string, oid ...int) attribute {
		return attribute{oid, asn1.RawValue{Tag: tag, Bytes: []byte(value)}}
	}
	cn := func(value string) attribute { return of(asn1.TagUTF8String, value, 2, 5, 4, 3) }
	for want, name := range map[string][]attributeSET{
		"":                             {},
		"CN=Zoë,C=NZ":                  {{of(asn1.TagPrintableString, "NZ", 2, 5, 4, 6)}, {cn("Zoë")}},
		"CN=a+CN=b":                    {{cn("a"), cn("b")}},
		`CN=\ \ a\=\# b\,\00\ ,CN=c`:   {{cn("c")}, {cn("  a=# b,\x00 ")}},
		"1.2.840.113549.1.9.1=#160161": {{of(asn1.TagIA5String, "a", 1, 2, 840, 113549, 1, 9, 1)}},
		"CN=#120131":                   {{of(asn1.TagNumericString, "1", 2, 5, 4, 3)}},
	} {
		der, err := asn1.Marshal(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Format(der); got != want || err != nil || !IsValid(got) {
			t.Errorf("got %q, %v, valid: %t; want %q", got, err, IsValid(got), want)
		}
	}
}

func TestIsValidRefuses(t *testing.T) {
	for _, text := range []string{"ann", "CN=a,", "CN=a,b", "NAME=a", `CN=a\`, "CN=#zz", "/CN=a/O=b"} {
		if IsValid(text) {
			t.Errorf("%q is valid", text)
		}
	}
}
