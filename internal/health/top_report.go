package health

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/base"
)

// Err returns nil if any member answered.
func (t Top) Err() error {
	if !slices.ContainsFunc(t.Members, func(m Source) bool { return m.Problem == "" }) {
		return errors.New("no server said how busy it is")
	}
	return nil
}

const loadHeadings = "REQUESTS/S\tBYTES/S\tSERVER TIME/S"

// Print writes the members that were skipped, and then a table for each list.
func (t Top) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	answered := 0
	for _, m := range t.Members {
		if m.Problem == "" {
			answered++
		} else {
			fmt.Fprintf(w, "Skipped %s: %s\n", m.name(), text(m.Problem))
		}
	}
	if answered == 0 {
		return w.Flush()
	}
	fmt.Fprintf(w, "Each second, on %d of %d servers: %s requests, %s, and %s of server time.\n",
		answered, len(t.Members), rate(t.Total.Requests), size(t.Total.Bytes), duration(t.Total.ServerMs))
	fmt.Fprintf(w, "\nSESSION\tMEMBER\tADDRESS\t%s\tSLOWED/S\tIDENTITIES\n", loadHeadings)
	for _, s := range t.Sessions {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Session, cell(s.Member), s.Address, s.cells(), duration(s.SlowedMs), words(s.Identities))
	}
	fmt.Fprintf(w, "\nADDRESS\t%s\tSLOWED/S\n", loadHeadings)
	for _, a := range t.Addresses {
		fmt.Fprintf(w, "%s\t%s\t%s\n", a.Address, a.cells(), duration(a.SlowedMs))
	}
	fmt.Fprintf(w, "\nPATH\t%s\n", loadHeadings)
	for _, p := range t.Paths {
		fmt.Fprintf(w, "%s\t%s\n", p.shown(), p.cells())
	}
	fmt.Fprintln(w, "\nSLOWEST\tAT\tSESSION\tMEMBER\tBYTES\tOPERATION\tPATH")
	for _, s := range t.Slowest {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", duration(s.LatencyMs), base.FormatTime(s.Time),
			s.Session, cell(s.Member), size(float64(s.Bytes)), text(s.Operation), s.shown())
	}
	return w.Flush()
}

func (m Source) name() string {
	if m.ID == nil {
		return text(m.Address)
	}
	return fmt.Sprintf("server %d (%s)", *m.ID, text(m.Address))
}

func (l Load) cells() string {
	return rate(l.Requests) + "\t" + size(l.Bytes) + "\t" + duration(l.ServerMs)
}

// shown quotes a path that has a space, so that none can pass for a hidden one.
func (p Place) shown() string {
	if p.Below {
		return "below " + base.PrintableWord(p.Path)
	}
	return base.PrintableWord(cmp.Or(p.Path, "-"))
}

func words(list []string) string {
	var quoted []string
	for _, word := range list {
		quoted = append(quoted, base.PrintableWord(word))
	}
	return cmp.Or(strings.Join(quoted, " "), "-")
}

func rate(n float64) string {
	if n < 10 {
		return humanize.Ftoa(math.Round(n*10) / 10)
	}
	return humanize.Comma(int64(math.Round(n)))
}

func size(bytes float64) string { return humanize.IBytes(uint64(math.Round(bytes))) }

// duration keeps three digits.
func duration(ms float64) string {
	d, unit := time.Duration(ms*float64(time.Millisecond)), time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
