package sasl

import (
	"strings"
	"testing"
)

func TestNaming(t *testing.T) {
	const other = `RULE:[2:$1@$0](.*@OTHER)s/@.*// `
	for _, c := range []struct{ rules, remove, proved, want string }{
		{"DEFAULT", "", "hbase/n1@HOME", "hbase/n1@HOME"},
		{"DEFAULT", "host", "hbase/n1@HOME", "hbase@HOME"},
		{"DEFAULT", "realm", "hbase/n1@HOME", "hbase/n1"},
		{"DEFAULT", "host realm", "hbase/n1@HOME", "hbase"},
		{"DEFAULT", "host realm", "hbase/n1@OTHER", "hbase/n1@OTHER"},
		{"DEFAULT", "host realm", "a/b", "a/b"},
		{other + "DEFAULT", "host realm", "hbase/n1@OTHER", "hbase"},
		{other + "DEFAULT", "host realm", "hbase/n1@OTHER.NET", "hbase/n1@OTHER.NET"},
		{other + "DEFAULT", "host realm", "ann@OTHER", "ann@OTHER"},
		{other + "DEFAULT", "host realm", "ann@HOME", "ann"},
		{"RULE:[1:$1]s/a/o/", "", "banana@X", "bonana@X"},
		{"RULE:[1:$1]s/a/o/g", "realm", "banana@X", "bonono"},
		{`RULE:[1:$1]s/(b)/$1x\$/`, "realm", "bob@X", "bx$ob"},
		{"RULE:[1:$1](ann|bob)s/.*/staff/", "realm", "annie@X", "annie@X"},
		{"RULE:[1:$1@$0] DEFAULT", "realm", "ann@HOME", "ann@HOME"},
	} {
		rules, err := ParseRules(c.rules)
		if err != nil {
			t.Fatal(err)
		}
		naming := Naming{rules, "HOME", strings.Contains(c.remove, "host"), strings.Contains(c.remove, "realm")}
		if got, err := naming.ID(c.proved); got != c.want || err != nil {
			t.Errorf("%+v: got %q (%v)", c, got, err)
		}
	}
	if id, err := (Naming{}).ID("a/b/c@HOME"); err == nil {
		t.Errorf("a name of three parts became %q", id)
	}
}

func TestBadRules(t *testing.T) {
	for rules, want := range map[string]string{
		"DEFAULT,DEFAULT":         "no rule starts",
		"RULE:[1:$1]s/a/b/L":      "no rule starts",
		"DEFAULT RULE:[1:$2]":     "rule 2: $2 is no part",
		"RULE:[1:$1]s/(?<=a)b/c/": "RE2",
	} {
		if _, err := ParseRules(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}
