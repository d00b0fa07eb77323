package shell

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/keeper"
)

// An import has three steps, and each leaves its result in spools: it checks the
// file, plans the writes against what is live, and only then sends them.

func (s *Shell) importSubtree(flags *pflag.FlagSet) action {
	var options importOptions
	flags.BoolVar(&options.overwrite, "overwrite", false, "replace the data and ACLs of znodes that exist")
	flags.BoolVar(&options.noACL, "no-acl", false, "make new znodes open, and leave others' ACLs alone")
	flags.BoolVar(&options.noCounters, "no-counters", false, "raise no sequence counter, so that old sequential names can be given again")
	return func(ctx context.Context, args []string) error {
		if len(args) > 1 && options.overwrite {
			if err := s.checkExact(args[1]); err != nil {
				return err
			}
		}
		var file importFile
		defer file.creates.close()
		if err := s.readImport(ctx, &file, args, !options.noACL); err != nil {
			return err
		}
		var plan importPlan
		defer plan.close()
		if err := s.planImport(ctx, &file, &plan, options); err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		if err := s.applyImport(ctx, &plan); err != nil {
			return fmt.Errorf("%w; once that is repaired, --overwrite finishes the import", err)
		}
		return s.println(fmt.Sprint("Znodes imported: ", file.creates.count))
	}
}

func (s *Shell) readImport(ctx context.Context, file *importFile, args []string, withACL bool) error {
	saved, err := s.open(args[0])
	if err != nil {
		return BadUsage(err)
	}
	defer saved.Close()
	if err = file.read(ctx, asText(saved), withACL, s.beginStage("Read", 0)); err == nil {
		if len(args) > 1 {
			file.root = args[1]
		}
		file.root, err = parsePath(file.root)
	}
	if err == nil {
		return nil
	}
	if keeper.HoldsSnapshot(args[0]) {
		return failf(statusUsage, "%s is ClickHouse Keeper's data, not an export; to begin a cluster from it, run 'paddock import %s --into DIR'",
			args[0], base.PrintableWord(args[0]))
	}
	err = fmt.Errorf("%s: %w; nothing was changed", args[0], err)
	if _, hasStatus := errors.AsType[failure](err); hasStatus || ctx.Err() != nil {
		return err
	}
	return BadUsage(err)
}

// applyImport begins a step only once the one before has succeeded.
func (s *Shell) applyImport(ctx context.Context, plan *importPlan) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	for _, step := range plan.steps() {
		if err := s.applySpooled(ctx, step.writes, s.beginStage(step.stage, step.znodes)); err != nil {
			return err
		}
	}
	return nil
}
