package fromkeeper

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/keeper"
)

// Risk is a reason to refuse an import, by the word with which an operator accepts it.
type Risk string

const (
	laterWrites Risk = "later-writes"
	noChangelog Risk = "no-changelog"
	names       Risk = "names"
	counters    Risk = "counters"
	acls        Risk = "acls"
)

// ParseRisk reads the word for a risk.
func ParseRisk(word string) (Risk, error) {
	word, err := base.ParseChoice(word, string(laterWrites), string(noChangelog), string(names), string(counters), string(acls))
	return Risk(word), err
}

// Finding is one subject of a report.
type Finding struct {
	Heading, Text string
	// Paths are the first of the znodes that it is about, fit to print.
	Paths []string
	// Risk is empty if the import can go on. Otherwise Remedy says how to be rid of it.
	Risk   Risk
	Remedy string
}

// Report says what an import carries over, changes and leaves out.
type Report []Finding

// Check fails if the report has a risk that is not accepted.
func (r Report) Check(accepted []Risk) error {
	var lines strings.Builder
	for _, f := range r {
		if f.Risk != "" && !slices.Contains(accepted, f.Risk) {
			fmt.Fprintf(&lines, "\n- %s; %s, or give --accept=%s", f.Text, f.Remedy, f.Risk)
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	return fmt.Errorf("nothing was imported, because:%s", &lines)
}

func (r *Report) addSource(s *Source, sequel keeper.Sequel) {
	*r = append(*r, Finding{Heading: "From", Text: fmt.Sprintf("%s, a snapshot of version %d up to entry %d", s.Path, s.snapshot.Version, s.snapshot.Index)})
	const takeAnother = "stop Keeper's clients, send it the word csnp and import that snapshot"
	f := Finding{Heading: "Changelog", Text: fmt.Sprintf("%s has %s after it, and no write", sequel.Dir, count(sequel.Entries, "entry"))}
	switch {
	case sequel.Writes > 0:
		f.Text = fmt.Sprintf("%s has %s after the snapshot, which would be lost", sequel.Dir, count(sequel.Writes, "write"))
		if f.Risk, f.Remedy = laterWrites, takeAnother; sequel.Unread != nil {
			f.Text += fmt.Sprintf(", and perhaps more: %v", sequel.Unread)
		}
	case sequel.Unread != nil:
		f.Text, f.Risk, f.Remedy = fmt.Sprintf("writes after the snapshot may be lost: %v", sequel.Unread), laterWrites, takeAnother
	case sequel.Dir == "":
		f.Text = "found no changelog that reaches the snapshot, so any later write would be lost unseen"
		f.Risk, f.Remedy = noChangelog, "name Keeper's log_storage_path with --changelog-dir"
	}
	*r = append(*r, f)
}

func (r *Report) addZnodes(c *converter, sessions uint64) {
	r.add(c.kept.withoutPaths(), Finding{Heading: "Kept", Text: "%s, with their data, ACLs, versions, times and sequence counters"})
	r.add(c.containers.withoutPaths(), Finding{Text: "%s of those as containers"})
	r.add(c.ttls.withoutPaths(), Finding{Text: "%s of those with a time to live; for Apache, or to create more, set extendedTypesEnabled=true"})
	r.add(c.digestACLs.withoutPaths(), Finding{Text: "%s of those with digest ACLs, for which clients log in as before"})
	if sessions > 0 {
		text := count(int(sessions), "open session") + " left out; stop those clients, as what they write to Keeper from now on is lost"
		*r = append(*r, Finding{Heading: "Sessions", Text: text})
	}
	r.add(c.ephemerals, Finding{Heading: "Ephemerals", Text: "%s left out, as when their sessions end"})
	r.add(c.serversOwn, Finding{Heading: "Servers' own", Text: "%s left out, which Keeper ignores and which would be settings here"})
	r.add(c.large, Finding{Heading: "Large values", Text: fmt.Sprintf(
		"%%s kept, too large for jute.maxbuffer; to rewrite them, or for Apache to load them, raise it to %d", c.largest)})
	r.add(c.longTTLs, Finding{Heading: "Long TTLs", Text: "%s given ZooKeeper's longest time to live, which is 34 years"})
	r.add(c.inertACLs, Finding{Heading: "Other ACLs", Text: "%s kept with an entry, such as one for super, that admits only a superuser here"})
	r.add(c.badNames, Finding{
		Heading: "Names", Text: "%s would be left out, for a path that ZooKeeper refuses or that is under " + keeperPath,
		Risk: names, Remedy: "move or delete them in Keeper and take another snapshot",
	})
	r.add(c.spentCounters, Finding{
		Heading: "Counters", Text: "%s would have a sequence counter cut to 2147483647, so that a sequential child could repeat a number",
		Risk: counters, Remedy: "create anew the tables that use them",
	})
	r.add(c.wakingACLs, Finding{
		Heading: "ACLs", Text: "%s would be opened to the clients in an ip, sasl or x509 entry, which Keeper may not have admitted",
		Risk: acls, Remedy: "remove those entries in Keeper and take another snapshot",
	})
}

// add adds f if t has any znodes, and puts their number in its text.
func (r *Report) add(t tally, f Finding) {
	if t.count == 0 {
		return
	}
	f.Text = fmt.Sprintf(f.Text, count(t.count, "znode"))
	for _, path := range t.first {
		f.Paths = append(f.Paths, base.PrintableName(path))
	}
	if more := t.count - len(t.first); more > 0 && t.first != nil {
		f.Paths = append(f.Paths, "and "+humanize.Comma(int64(more))+" more")
	}
	*r = append(*r, f)
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

const maxPathsShown = 10

// tally counts znodes, and remembers the first few.
type tally struct {
	count int
	first []string
	last  string
}

// add counts a path once, however often it comes in a row.
func (t *tally) add(path string) {
	if t.count > 0 && path == t.last {
		return
	}
	if t.count, t.last = t.count+1, path; len(t.first) < maxPathsShown {
		t.first = append(t.first, path)
	}
}

func (t *tally) withoutPaths() tally { return tally{count: t.count} }
