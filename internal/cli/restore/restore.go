// Package restore runs an operator's restore: it finds a point in a bucket or a
// directory, shows its plan, asks, and takes the tree to a [Destination].
// An [Import] does the same with a snapshot of ClickHouse Keeper.
//
// Invariants: nothing changes before the answer, or before every byte of the
// tree is verified. A timeline or a directory appears in one step, so a restore
// that is killed has happened wholly or not at all.
package restore

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"text/tabwriter"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
)

// Job is one restore.
type Job struct {
	From *bucket.Bucket
	// Files, if set, is read in place of From, and To must be a [Subtree].
	// From may then be nil, since it only adds to the sequence counters.
	Files  *Files
	Target bucket.Target
	// Timeline is the one to read. If it is 0, the target decides.
	Timeline int
	To       Destination
	// TrustFuzzy is the setting snapshot.trust.fuzzy.
	TrustFuzzy bool
	Dialogue
}

// Dialogue is how a job talks with its operator.
type Dialogue struct {
	DryRun, Yes bool
	// Out gets the plan and the result. Prompt gets the question and progress.
	Out, Prompt io.Writer
	Answers     io.Reader
	Log         *slog.Logger
}

// Destination is an [InPlace], a [Clone], a [Directory] or a [Subtree].
type Destination interface {
	// plan checks what it can, and says what execute would do.
	plan(context.Context, *source, *table) error
	execute(context.Context, *source) error
}

// Run does the job.
func (j Job) Run(ctx context.Context) error {
	from, err := j.find(ctx)
	if err != nil {
		return err
	}
	var plan table
	if err := from.describe(ctx, &plan); err != nil {
		return err
	}
	if err := j.To.plan(ctx, from, &plan); err != nil {
		return err
	}
	if err := plan.write(j.Out); err != nil {
		return err
	}
	return j.onceAgreed(ctx, func() error { return j.To.execute(ctx, from) })
}

// onceAgreed calls execute unless this is a dry run, or the operator declines.
func (d Dialogue) onceAgreed(ctx context.Context, execute func() error) error {
	if d.DryRun {
		return d.printf("This was a dry run: nothing was changed.")
	}
	if !d.Yes {
		if err := cli.Confirm(ctx, d.Prompt, d.Answers); err != nil {
			return err
		}
	}
	return execute()
}

func (d Dialogue) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(d.Out, format+"\n", args...)
	return err
}

// table is lines of text, each under a heading.
type table struct{ lines []string }

func (t *table) add(heading, format string, args ...any) {
	t.lines = append(t.lines, heading+"\t"+fmt.Sprintf(format, args...))
}

func (t *table) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, line := range t.lines {
		fmt.Fprintln(w, line)
	}
	return w.Flush()
}
