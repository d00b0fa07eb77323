package sasl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	got, err := ParseJAAS(strings.ReplaceAll(`/* Two
	lines. */ Server { // A remark.
	  a.Module$1 REQUIRED
	    user_ann = "x; } // \"y\" \\ \101\t\q"
	    user_bob-2='single' debug=true;
	  b.Module optional;
	};
	"Quoted name" { };`, "\n", "\r\n"))
	want := JAASFile{
		"Server": {
			{"a.Module$1", map[string]string{"user_ann": "x; } // \"y\" \\ A\tq", "user_bob-2": "single", "debug": "true"}, 3},
			{"b.Module", map[string]string{}, 6},
		},
		"Quoted name": {},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("error %v, file (-want +got):\n%s", err, diff)
	}
}

func TestMistakesAreNamedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"S { m required\nuser_a=\"hunter2\"\n};":                 "line 3: expected an option, or a ;",
		"S { m required user_a=\"hunter2\"; }":                   "line 1: expected a ; after the section",
		"S { m required user_a=\"hunter2\";\nuser_b=\"x\"; };":   "line 2: expected the word \"required\"",
		"S { m required user_a=\"hunter2; };":                    "expected the option's value",
		"S { m required user_a=“hunter2”; };":                    "plain double quotes",
		"S { m required user_a=my hunter2; };":                   "more than one word",
		"S { m required user_a=\"hunter2\uFFFD\"; };":            "save the file as UTF-8",
		"# hunter2\nS { };":                                      "line 1: # starts no comment",
		"hunter2 { };\nhunter2 { };":                             "line 2: an earlier section",
		"S { m required user_a=\"hunter2\"; /* never closed\n};": "expected the class",
		"S {": "expected the class",
	} {
		if _, err := ParseJAAS(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
