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
	againstItsCPU = table{"Apache's CPU time", "Paddock's"}
	againstItself = table{"Without", "With"}
	againstTarget = table{"At most", "With sync"}
	againstAim    = table{"Aim", "Paddock"}
	againstCap    = table{"Cap", "Peak"}
	againstATenth = table{"At a tenth", "At full size"}
)

type side int

const (
	baseline side = iota
	subject
)

func sideOf(kind rig.Kind) side {
	if kind == rig.Apache {
		return baseline
	}
	return subject
}

type unit int

const (
	perSecond unit = iota
	seconds
	memory
	percent
	microseconds
	byteCount
)

func (u unit) format(figure float64) string {
	switch {
	case u == perSecond:
		return humanize.Comma(int64(figure)) + "/s"
	case u == memory:
		return fmt.Sprintf("%.1f MiB", figure/(1<<20))
	case u == percent:
		return fmt.Sprintf("%.0f%%", figure)
	case u == microseconds:
		return fmt.Sprintf("%.2f µs", figure*1e6)
	case u == byteCount:
		return fmt.Sprintf("%.0f bytes", figure)
	case figure >= 1:
		return fmt.Sprintf("%.2f s", figure)
	case figure >= 0.01:
		return fmt.Sprintf("%.1f ms", figure*1000)
	}
	return fmt.Sprintf("%.3f ms", figure*1000)
}

// line is one line of a table.
type line struct {
	table table
	work  string
	unit  unit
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

func (r report) print(out io.Writer) {
	for _, t := range []table{againstApache, againstItsCPU, againstItself, againstAim, againstTarget, againstCap, againstATenth} {
		var rows [][]string
		for _, e := range r {
			if e.table == t {
				rows = append(rows, e.cells())
			}
		}
		printTable(out, []string{"Work", t[baseline], t[subject], "Ratio"}, rows)
	}
}

// printTable writes Markdown, unless there are no rows.
func printTable(out io.Writer, heads []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(out)
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, cells := range append([][]string{heads, slices.Repeat([]string{"-"}, len(heads))}, rows...) {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
	w.Flush()
}

func (e *entry) cells() []string {
	var medians [2]float64
	var shown [2]string
	for s, figures := range e.figures {
		if len(figures) > 0 {
			medians[s] = median(figures)
			shown[s] = e.unit.format(medians[s])
		}
	}
	if medians[baseline] <= 0 || medians[subject] <= 0 {
		return []string{e.work, shown[baseline], shown[subject], ""}
	}
	ratio := medians[subject] / medians[baseline]
	if e.table == againstApache && e.unit != perSecond || e.table == againstItsCPU {
		ratio = 1 / ratio // Against Apache, a ratio says how many times better Paddock does.
	}
	return []string{e.work, shown[baseline], shown[subject], fmt.Sprintf("%.2fx", ratio)}
}

// median returns 0 for no figures.
func median(figures []float64) float64 {
	n := len(figures)
	if n == 0 {
		return 0
	}
	slices.Sort(figures)
	return (figures[(n-1)/2] + figures[n/2]) / 2
}

func TestTablesShowMediansAndRatios(t *testing.T) {
	var r report
	add := func(l line, baselines []float64, subjects ...float64) {
		for s, figures := range [][]float64{baselines, subjects} {
			for _, figure := range figures {
				r.add(l, side(s), figure)
			}
		}
	}
	add(line{againstApache, "Writes", perSecond}, []float64{1000}, 9000)
	add(line{againstItself, "p99", seconds}, []float64{0.001}, 0.003)
	add(line{againstApache, "Start", seconds}, []float64{0.4}, 0.5, 0.01, 0.02)
	add(line{againstApache, "Memory", memory}, nil, 1<<20)
	add(line{againstItself, "Lag", seconds}, nil, 1.5)
	var got bytes.Buffer
	r.print(&got)
	const want = `
| Work   | Apache   | Paddock | Ratio  |
| -      | -        | -       | -      |
| Writes | 1,000/s  | 9,000/s | 9.00x  |
| Start  | 400.0 ms | 20.0 ms | 20.00x |
| Memory |          | 1.0 MiB |        |

| Work | Without  | With     | Ratio |
| -    | -        | -        | -     |
| p99  | 1.000 ms | 3.000 ms | 3.00x |
| Lag  |          | 1.50 s   |       |
`
	if got.String() != want {
		t.Errorf("got:%s\nwant:%s", &got, want)
	}
}
