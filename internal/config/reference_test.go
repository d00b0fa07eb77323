package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/base"
)

var update = flag.Bool("update", false, "bring docs/keys.md into line with the table")

// numbered holds a working example of each family of keys.
var numbered = map[string]string{
	"server.N":       "server.4=d:2888:3888:observer",
	"group.N":        "group.1=1:2:3",
	"weight.N":       "group.1=1:2:3\nweight.1=2",
	"authProvider.N": "authProvider.1=org.apache.zookeeper.server.auth.X509AuthenticationProvider",
	"superUser.N":    "superUser.1=ann",
}

// onlyOff matches the keys that the table has only to refuse what they ask for.
const onlyOff = "ssl*.crl ssl*.ocsp ssl*.context.supplier.class audit.impl.class"

func apacheKeys(t *testing.T) (names []string) {
	text, err := os.ReadFile("testdata/apache-keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			names = append(names, base.Trim(line))
		}
	}
	return names
}

// verdictOn returns what a member of an ensemble says of lines, after the name and value, with every feature on.
func verdictOn(lines string) string {
	_, warnings, err := Parse(from("zoo.cfg", allInUse+lines))
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), `": `)
		return "Refused while that feature is in use: " + cause
	}
	if len(warnings) == 0 {
		return ""
	}
	_, cause, _ := strings.Cut(warnings[0], `": ignored: `)
	return "Ignored with a warning: " + cause
}

func quoted(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

var keyRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|[^|]*\\|")

// withDefaults puts the table's defaults into the rows, whose meanings are written by hand.
func withDefaults(t *testing.T, rows string) string {
	wanted := map[string]string{}
	for name := range numbered {
		wanted[name] = ""
	}
	for _, k := range allKeys() {
		if !matches(onlyOff, k.name) {
			wanted[k.name] = k.preset
		}
	}
	rows = keyRow.ReplaceAllStringFunc(rows, func(row string) string {
		name := keyRow.FindStringSubmatch(row)[1]
		preset, isWanted := wanted[name]
		if delete(wanted, name); !isWanted {
			t.Errorf("%s has two rows, or is not in the table", name)
		}
		if preset == "" { // The page says what its absence means.
			return row
		}
		return fmt.Sprintf("| `%s` | %s |", name, preset)
	})
	for name := range wanted {
		t.Errorf("%s has no row in docs/keys.md; add one that says what it means", name)
	}
	return rows
}

// lastSections sorts the keys that have no row by what the parser does with them.
func lastSections(t *testing.T) string {
	apache := apacheKeys(t)
	var supported, own []string
	for _, k := range allKeys() {
		switch {
		case isInert(k.name):
			t.Errorf("%s is both in the table and inert", k.name)
		case !slices.Contains(apache, k.name):
			own = append(own, regexp.MustCompile(`^bucket\..*`).ReplaceAllString(k.name, "bucket.*"))
		case !matches(onlyOff, k.name):
			supported = append(supported, k.name)
		}
	}
	missing := map[string][]string{}
	for _, name := range apache {
		switch verdict := verdictOn(name + "=true"); {
		case numbered[name] != "":
			if verdict := verdictOn(numbered[name]); verdict != "" {
				t.Errorf("%s: %s", name, verdict)
			}
		case slices.Contains(supported, name), isInert(name) && verdict == "":
		case verdict == "" || strings.HasSuffix(verdict, ": "):
			t.Errorf("%s is not in the table, inert or among the missing features", name)
		default:
			missing[verdict] = append(missing[verdict], name)
		}
	}

	var page strings.Builder
	page.WriteString("| Keys | If set, and not to `false` |\n|-|-|\n")
	for _, verdict := range slices.Sorted(maps.Keys(missing)) {
		fmt.Fprintf(&page, "| %s | %s |\n", quoted(missing[verdict]), verdict)
	}
	page.WriteString("\n## Without meaning here\n\nThese are accepted, and have no effect.\n\n| Keys | Why |\n|-|-|\n")
	for _, group := range inert {
		fmt.Fprintf(&page, "| %s | %s |\n", quoted(strings.Fields(group.names)), group.reason)
	}
	slices.Sort(own)
	fmt.Fprintf(&page, "\n## Paddock's own\n\nApache ignores these: %s.\n", quoted(slices.Compact(own)))
	return page.String()
}

func TestReferenceListsEveryKeyAsItIsTreated(t *testing.T) {
	const path, heading = "../../docs/keys.md", "\n## Missing\n"
	have, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows, _, _ := strings.Cut(string(have), heading)
	want := withDefaults(t, rows) + heading + "\n" + lastSections(t)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(have), want); diff != "" {
		t.Errorf("run: go test ./internal/config -run Reference -update\n%s", diff)
	}
}
