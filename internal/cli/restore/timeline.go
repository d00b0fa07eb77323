package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
)

const sessionsEnd = "all end, and their ephemeral znodes go"

// InPlace makes the bucket's next timeline, which replaces what its servers hold.
type InPlace struct {
	Config *config.Config
	// MembersUnknown says that Config is standalone only because no zoo.cfg was given.
	MembersUnknown bool
}

func (d InPlace) plan(ctx context.Context, s *source, plan *table) error {
	if d.MembersUnknown && len(s.beat.Voters) > 0 {
		return fmt.Errorf("%s belongs to %s; give their zoo.cfg with --config", s.From, describeVoters(s.beat.Voters))
	}
	voters, _ := membersOf(d.Config)
	plan.add("Result", "timeline %d, for %s; the earlier ones stay until retention removes them", s.newest.Timeline+1, describeVoters(voters))
	plan.add("Sessions", sessionsEnd)

	fate := "will stop, and serve the restored tree once started again"
	if len(s.beat.Voters) > 0 {
		fate = "will set their disks aside and come back with the restored tree"
	}
	switch written := base.FormatTime(s.beat.Written); {
	case s.beat.Sealed:
		plan.add("Servers", "are stopped: the heartbeat was sealed at %s", written)
	case s.beat.IsLive(0):
		plan.add("Servers", "seem to be STILL RUNNING, by their heartbeat at %s: they %s", written, fate)
		plan.add("", "what they write until then is left behind; to avoid that, stop them first")
	default:
		plan.add("Servers", "were last heard from at %s; any that still run %s", written, fate)
	}

	if !slices.Equal(voters, s.beat.Voters) {
		plan.add("Warning", "timeline %d is for %s; unless that is meant to change, give their zoo.cfg", s.newest.Timeline, describeVoters(s.beat.Voters))
	}
	retired, err := s.From.IsRetired(ctx)
	if retired {
		plan.add("Warning", "the prefix is retired, so no server starts from it until you delete its %s", bucket.RetiredKey)
	}
	return err
}

func (d InPlace) execute(ctx context.Context, s *source) error {
	made, err := s.create(ctx, s.From, s.newest.Next(), d.Config)
	if err != nil {
		return err
	}
	if !s.beat.Sealed {
		fmt.Fprintf(s.Prompt, "Making sure that no server goes on with timeline %d\n", s.newest.Timeline)
	}
	err = s.From.SealOnceStopped(ctx, s.newest, made)
	if errors.Is(err, bucket.ErrStillServing) {
		return fmt.Errorf("timeline %d is made, but %w", made.Timeline, err)
	}
	s.warnIfUnsealed(err)
	return s.printf("Restored %s as timeline %d. Servers come back with it, on empty disks or old ones.", s.Point.Zxid, made.Timeline)
}

// Clone begins a new cluster in an empty prefix. It only reads the source.
type Clone struct {
	Bucket *bucket.Bucket
	Config *config.Config
}

func (d Clone) plan(ctx context.Context, _ *source, plan *table) error {
	voters, _ := membersOf(d.Config)
	plan.add("Result", "a new cluster in %s, for %s; the source is only read", d.Bucket, describeVoters(voters))
	plan.add("Sessions", "none is copied, nor any ephemeral znode")
	return d.Bucket.CheckEmptyForClone(ctx)
}

func (d Clone) execute(ctx context.Context, s *source) error {
	made, err := s.create(ctx, d.Bucket, bucket.NewIdentity(), d.Config)
	if err != nil {
		return err
	}
	s.warnIfUnsealed(d.Bucket.SealBase(ctx, made)) // No server has ever written there.
	return s.printf("Cloned %s into %s. %s", s.Point.Zxid, d.Bucket, cloneAdvice)
}

const cloneAdvice = "Start its servers on empty disks."

func (s *source) create(ctx context.Context, in *bucket.Bucket, id bucket.Identity, cfg *config.Config) (bucket.Timeline, error) {
	_, membership := membersOf(cfg)
	t, seen, err := s.loadFork(ctx, membership)
	if err != nil {
		return bucket.Timeline{}, err
	}
	return s.fork(ctx, in, bucket.Timeline{Identity: id, ForkedAt: s.Point.Zxid}, t, seen, cfg)
}

// fork makes t the base of next, for the voters of cfg.
func (d Dialogue) fork(ctx context.Context, in *bucket.Bucket, next bucket.Timeline, t *tree.Tree, seen int64, cfg *config.Config) (bucket.Timeline, error) {
	next.Origin = bucket.Operator
	next.Voters, _ = membersOf(cfg)
	fmt.Fprintf(d.Prompt, "Uploading the base of timeline %d\n", next.Timeline)
	made, err := in.Fork(ctx, next, t, bucket.ForkOptions{Seen: seen, Digest: cfg.Tree.Digest})
	if err != nil && !errors.Is(err, bucket.ErrEpochsExhausted) {
		return made, fmt.Errorf("make timeline %d: %w; unless 'paddock bucket status' shows that an operator made it, "+
			"nothing was changed: run the command again", next.Timeline, err)
	}
	return made, err
}

func (d Dialogue) warnIfUnsealed(err error) {
	if err != nil {
		d.Log.Warn("the timeline is complete, but servers will watch the bucket for five heartbeats before they serve it", "error", err)
	}
}

// membersOf returns nothing for a standalone server.
func membersOf(cfg *config.Config) (voters []int64, membership string) {
	if cfg.Ensemble == nil {
		return nil, ""
	}
	return cfg.Ensemble.Members.Voters(), cfg.Ensemble.Membership().Text()
}

func describeVoters(voters []int64) string {
	if len(voters) == 0 {
		return "a standalone server"
	}
	return fmt.Sprint("the servers ", voters)
}
