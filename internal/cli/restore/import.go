package restore

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/fromkeeper"
	"github.com/paddock-zk/paddock/internal/tree"
)

// Import begins a cluster from a snapshot of ClickHouse Keeper.
type Import struct {
	From     *fromkeeper.Source
	Options  fromkeeper.Options
	Accepted []fromkeeper.Risk
	To       NewCluster
	Dialogue
}

// NewCluster is a [Directory] or a [Clone].
type NewCluster interface {
	// planImport checks that the place is free, and says what would be there.
	planImport(context.Context) (result string, _ error)
	storeImport(context.Context, Dialogue, *tree.Tree) error
}

// Run does the import. Its plan comes only once all is read, since any znode can be a reason to refuse.
func (i Import) Run(ctx context.Context) error {
	result, err := i.To.planImport(ctx)
	if err != nil {
		return err
	}
	reported := time.Now()
	i.Options.Progress = func(done, total uint64) {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(i.Prompt, "Read %s of %s znodes\n", humanize.Comma(int64(done)), humanize.Comma(int64(total)))
		}
	}
	t, report, err := i.From.Load(ctx, i.Options)
	if err != nil {
		return err
	}
	var plan table
	for _, finding := range report {
		plan.add(finding.Heading, "%s", finding.Text)
		for _, path := range finding.Paths {
			plan.add("", "  %s", path)
		}
	}
	plan.add("Result", "%s", result)
	if err := plan.write(i.Out); err != nil {
		return err
	}
	if err := report.Check(i.Accepted); err != nil {
		return err
	}
	return i.onceAgreed(ctx, func() error { return i.To.storeImport(ctx, i.Dialogue, t) })
}

func (d Directory) planImport(context.Context) (string, error) {
	return fmt.Sprintf("a dataDir in %s, tied to no bucket", d.Path), d.checkFree()
}

func (d Directory) storeImport(_ context.Context, with Dialogue, t *tree.Tree) error {
	fmt.Fprintf(with.Prompt, "Writing the snapshot in %s\n", d.Path)
	if err := d.begin(t, t.Zxid()); err != nil {
		return err
	}
	return with.printf("Imported into %s. %s", d.Path, directoryAdvice)
}

func (d Clone) planImport(ctx context.Context) (string, error) {
	voters, _ := membersOf(d.Config)
	return fmt.Sprintf("a new cluster in %s, for %s", d.Bucket, describeVoters(voters)), d.Bucket.CheckEmptyForClone(ctx)
}

func (d Clone) storeImport(ctx context.Context, with Dialogue, t *tree.Tree) error {
	_, membership := membersOf(d.Config)
	setMembership(t, membership)
	first := bucket.Timeline{Identity: bucket.NewIdentity(), ForkedAt: bucket.Zxid(t.Zxid())}
	made, err := with.fork(ctx, d.Bucket, first, t, t.Zxid(), d.Config)
	if err != nil {
		return err
	}
	with.warnIfUnsealed(d.Bucket.SealBase(ctx, made))
	return with.printf("Imported into %s. %s", d.Bucket, cloneAdvice)
}
