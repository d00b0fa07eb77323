//go:build interop

package speed

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// table names the two sides that its lines compare.
type table [2]string

var (
	againstApache = table{"Apache", "Paddock"}
	againstItself = table{"Without", "With"}
	againstATenth = table{"At a tenth", "At full size"}
)

type side int

const (
	yardstick side = iota
	subject
)

func sideOf(kind rig.Kind) side {
	if kind == rig.Apache {
		return yardstick
	}
	return subject
}

type unit int

const (
	perSecond unit = iota
	seconds
	memory
	percent
)

func (u unit) format(figure float64) string {
	switch {
	case u == perSecond:
		return humanize.Comma(int64(figure)) + "/s"
	case u == memory:
		return fmt.Sprintf("%.1f MiB", figure/(1<<20))
	case u == percent:
		return fmt.Sprintf("%.0f%%", figure)
	case figure >= 1:
		return fmt.Sprintf("%.2f s", figure)
	case figure >= 0.01:
		return fmt.Sprintf("%.1f ms", figure*1000)
	}
	return fmt.Sprintf("%.3f ms", figure*1000)
}

// goal says what a line's target means.
type goal int

const (
	timesMore   goal = iota // The subject is at least so many times the yardstick.
	timesLess               // The yardstick is at least so many times the subject.
	timesAtMost             // The subject is at most so many times the yardstick.
	atMost                  // The subject's own figure has this limit.
)

// line is one line of a table.
type line struct {
	table  table
	work   string
	unit   unit
	goal   goal
	target float64
}

// record adds a figure. A table shows the median of each side's.
func (l line) record(s side, figure float64) {
	fmt.Printf("  %s, %s: %s\n", l.work, l.table[s], l.unit.format(figure))
	results.add(l, s, figure)
}

var results report

type report []*entry

type entry struct {
	line
	figures [2][]float64
}

func (r *report) add(l line, s side, figure float64) {
	i := slices.IndexFunc(*r, func(e *entry) bool { return e.line == l })
	if i < 0 {
		i, *r = len(*r), append(*r, &entry{line: l})
	}
	(*r)[i].figures[s] = append((*r)[i].figures[s], figure)
}

// print writes Markdown.
func (r report) print(out io.Writer) {
	for _, t := range []table{againstApache, againstItself, againstATenth} {
		if !slices.ContainsFunc(r, func(e *entry) bool { return e.table == t }) {
			continue
		}
		fmt.Fprintln(out)
		w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
		printCells := func(cells ...string) { fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| ")) }
		printCells("Work", t[yardstick], t[subject], "Ratio", "Target", "Met")
		printCells(slices.Repeat([]string{"-"}, 6)...)
		for _, e := range r {
			if e.table == t {
				printCells(e.cells()...)
			}
		}
		w.Flush()
	}
}

func (e *entry) cells() []string {
	var medians [2]float64
	var shown [2]string
	for s, figures := range e.figures {
		if n := len(figures); n > 0 {
			slices.Sort(figures)
			medians[s] = (figures[(n-1)/2] + figures[n/2]) / 2
			shown[s] = e.unit.format(medians[s])
		}
	}
	verdict := map[bool]string{true: "yes", false: "no"}
	if e.goal == atMost {
		return []string{e.work, "", shown[subject], "", "at most " + e.unit.format(e.target), verdict[medians[subject] <= e.target]}
	}
	ratio, target := medians[subject]/medians[yardstick], fmt.Sprintf("%gx", e.target)
	if e.goal == timesLess {
		ratio = 1 / ratio
	}
	isMet := ratio >= e.target
	if e.goal == timesAtMost {
		isMet, target = ratio <= e.target, "at most "+target
	}
	if medians[yardstick] <= 0 || medians[subject] <= 0 {
		return []string{e.work, shown[yardstick], shown[subject], "", target, ""}
	}
	return []string{e.work, shown[yardstick], shown[subject], fmt.Sprintf("%.2fx", ratio), target, verdict[isMet]}
}

func TestTablesJudgeEachKindOfGoal(t *testing.T) {
	var r report
	add := func(l line, yardsticks []float64, subjects ...float64) {
		for s, figures := range [][]float64{yardsticks, subjects} {
			for _, figure := range figures {
				r.add(l, side(s), figure)
			}
		}
	}
	add(line{againstApache, "Writes", perSecond, timesMore, 10}, []float64{1000}, 9000)
	add(line{againstItself, "p99", seconds, timesAtMost, 2}, []float64{0.001}, 0.003)
	add(line{againstApache, "Start", seconds, timesLess, 10}, []float64{0.4}, 0.5, 0.01, 0.02)
	add(line{againstApache, "Memory", memory, timesLess, 3}, nil, 1<<20)
	add(line{againstItself, "Lag", seconds, atMost, 2}, nil, 1.5)
	var got bytes.Buffer
	r.print(&got)
	const want = `
| Work   | Apache   | Paddock | Ratio  | Target | Met |
| -      | -        | -       | -      | -      | -   |
| Writes | 1,000/s  | 9,000/s | 9.00x  | 10x    | no  |
| Start  | 400.0 ms | 20.0 ms | 20.00x | 10x    | yes |
| Memory |          | 1.0 MiB |        | 3x     |     |

| Work | Without  | With     | Ratio | Target         | Met |
| -    | -        | -        | -     | -              | -   |
| p99  | 1.000 ms | 3.000 ms | 3.00x | at most 2x     | no  |
| Lag  |          | 1.50 s   |       | at most 2.00 s | yes |
`
	if got.String() != want {
		t.Errorf("got:%s\nwant:%s", &got, want)
	}
}
