package tlsconf

import (
	"encoding/asn1"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestFormat(t *testing.T) {
	of := func(tag int, value string, oid ...int) dnAttribute {
		return dnAttribute{oid, asn1.RawValue{Tag: tag, Bytes: []byte(value)}}
	}
	cn := func(value string) dnAttribute { return of(asn1.TagUTF8String, value, 2, 5, 4, 3) }
	for want, name := range map[string][]dnAttributeSET{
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
		if got, err := FormatDN(der); got != want || err != nil || !IsValidDN(got) {
			t.Errorf("got %q, %v, valid: %t; want %q", got, err, IsValidDN(got), want)
		}
	}
}

func TestIsValidRefuses(t *testing.T) {
	for _, text := range []string{"ann", "CN=a,", "CN=a,b", "NAME=a", `CN=a\`, "CN=#zz", "/CN=a/O=b"} {
		if IsValidDN(text) {
			t.Errorf("%q is valid", text)
		}
	}
}

// wellFormed is the grammar that IsValid scans.
var wellFormed = func() *regexp.Regexp {
	const (
		keyword = `CN|C|L|S|ST|STREET|O|OU|T|IP|DC|UID|DNQ|DNQUALIFIER|SURNAME|GIVENNAME|INITIALS|GENERATION|EMAIL|EMAILADDRESS|SERIALNUMBER`
		oid     = `(OID\.)?[0-2](\.\d+)+`
		escaped = `\\([,=+<>#;"\\ \n]|[[:xdigit:]]{2})`
		value   = `#([[:xdigit:]]{2}){2,}|"([^"\\]|` + escaped + `)*" *|(([^,;+<>"\\# \n]|` + escaped + `)([^,;+<>"\\]|` + escaped + `)*)?`
		pair    = `\s*(` + keyword + `|` + oid + `)\s*=[ \n]*(` + value + `)`
	)
	return regexp.MustCompile(fmt.Sprintf(`(?i)^(%s([,;+]%[1]s)*)?$`, pair))
}()

func TestIsValidAgreesWithItsGrammar(t *testing.T) {
	pieces := []string{
		"CN=", "CN=", ",o=", "+1.2=", ";oid.2.5.4 = ", "3.1=", "1..2=", "a", "0c", "é", " ", "\n", "\t", "=", "#", "#0c01", `"`, `"a,"`, `\`, `\,`, ",", "<",
	}
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 30_000 {
		chosen := []string{pieces[random.IntN(3)]}
		for range random.IntN(6) {
			chosen = append(chosen, pieces[random.IntN(len(pieces))])
		}
		text := strings.Join(chosen, "")
		if got := IsValidDN(text); got != wellFormed.MatchString(text) {
			t.Fatalf("%q is valid: %t, but not by the grammar", text, got)
		} else if got {
			valid++
		}
	}
	if valid < 3000 {
		t.Errorf("only %d of the names were valid", valid)
	}
}

func BenchmarkIsValidOfAHugeName(b *testing.B) {
	text := strings.Repeat("CN=abcde,", 100_000) + "O=a"
	for name, isValid := range map[string]func(string) bool{"scanner": IsValidDN, "grammar": wellFormed.MatchString} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				isValid(text)
			}
		})
	}
}
