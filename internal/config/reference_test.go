package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write docs/keys.md from the table")

const referenceHead = `# Keys

Every key that Apache ZooKeeper 3.9.5 reads, and Paddock's own. [Configuration](configuration.md) and the pages that it
links say what they mean. This page is written from the table of keys:

    go test ./internal/config -run Reference -update
`

// numbered holds a working example of each family of keys.
var numbered = map[string]string{
	"server.N":       "server.4=d:2888:3888:observer",
	"group.N":        "group.1=1:2:3",
	"weight.N":       "group.1=1:2:3\nweight.1=2",
	"authProvider.N": "authProvider.1=org.apache.zookeeper.server.auth.X509AuthenticationProvider",
	"superUser.N":    "superUser.1=ann",
}

// onlyOff matches the keys that the table has only to refuse what they ask for.
const onlyOff = "ssl*.crl ssl*.ocsp ssl*.context.supplier.class audit.impl.class IPAuthenticationProvider.usexforwardedfor"

func apacheKeys(t *testing.T) (names []string) {
	text, err := os.ReadFile("testdata/apache-keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			names = append(names, trim(line))
		}
	}
	return names
}

// verdictOn returns what a member of an ensemble says of lines, after the name and value.
func verdictOn(lines string) string {
	_, warnings, err := Parse(from("zoo.cfg", threeServers+lines))
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), `": `)
		return "Refused: " + cause
	}
	if len(warnings) == 0 {
		return ""
	}
	_, cause, _ := strings.Cut(warnings[0], `": ignored: `)
	return "Ignored with a warning: " + cause
}

func quoted(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

// Each list on the page comes from what the parser does with the key.
func TestReferenceListsEveryKeyAsItIsTreated(t *testing.T) {
	presets := map[string]string{}
	for _, k := range allKeys() {
		if presets[k.name] = k.preset; isInert(k.name) {
			t.Errorf("%s is both in the table and inert", k.name)
		}
	}
	var supported, own, verdicts []string
	missing := map[string][]string{}
	row := func(name string) string { return fmt.Sprintf("| `%s` | %s |\n", name, presets[name]) }
	apache := apacheKeys(t)
	for _, name := range apache {
		_, inTable := presets[name]
		switch verdict := verdictOn(name + "=true"); {
		case numbered[name] != "":
			if verdict := verdictOn(numbered[name]); verdict != "" {
				t.Errorf("%s: %s", name, verdict)
			}
			supported = append(supported, row(name))
		case inTable && !matches(onlyOff, name):
			supported = append(supported, row(name))
		case isInert(name) && verdict == "":
		case verdict == "" || strings.HasSuffix(verdict, ": "):
			t.Errorf("%s is not in the table, inert or among the gaps", name)
		default:
			if missing[verdict] == nil {
				verdicts = append(verdicts, verdict)
			}
			missing[verdict] = append(missing[verdict], name)
		}
	}
	for name := range presets {
		if !slices.Contains(apache, name) {
			own = append(own, row(name))
		}
	}
	slices.Sort(own)
	slices.Sort(verdicts)

	var page strings.Builder
	page.WriteString(referenceHead + "\n## Missing\n\n| Keys | If set, and not to `false` |\n|-|-|\n")
	for _, verdict := range verdicts {
		fmt.Fprintf(&page, "| %s | %s |\n", quoted(missing[verdict]), verdict)
	}
	page.WriteString("\n## Without meaning here\n\nThese are accepted, and have no effect.\n\n| Keys | Why |\n|-|-|\n")
	for _, group := range inert {
		fmt.Fprintf(&page, "| %s | %s |\n", quoted(strings.Fields(group.names)), group.reason)
	}
	const columns = "\n\n| Key | Default |\n|-|-|\n"
	page.WriteString("\n## Supported" + columns + strings.Join(supported, "") + "\n## Paddock's own" + columns + strings.Join(own, ""))

	const path = "../../docs/keys.md"
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || string(have) != page.String() {
		t.Errorf("run: go test ./internal/config -run Reference -update\n%v\n%s", err, cmp.Diff(string(have), page.String()))
	}
}
