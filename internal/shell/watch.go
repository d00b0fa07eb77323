package shell

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/printable"
	"github.com/paddock-zk/paddock/internal/proto"
)

func (s *Shell) watch(flags *pflag.FlagSet) action {
	once := flags.Bool("once", false, "end after the first change")
	return onPath(func(ctx context.Context, path string, _ []string) error {
		select {
		case <-s.fired: // Of an earlier watch.
		default:
		}
		if _, err := s.do(ctx, proto.Request{Op: proto.OpAddWatch, Path: path, WatchKind: proto.AddRecursive}); err != nil {
			return err
		}
		fmt.Fprintf(s.Err, "Watching %s; Ctrl-C stops.\n", printable.Name(path))
		var enough chan struct{}
		if *once {
			enough = s.fired
		}
		select {
		case <-s.link.lost:
			return s.link.failure("changes from now on would be missed")
		case <-enough:
		case <-ctx.Done():
		}
		// Apache before 3.9 knows no narrower kind.
		_, err := s.do(context.WithoutCancel(ctx), proto.Request{Op: proto.OpRemoveWatches, Path: path, WatchKind: proto.WatchAny})
		return err
	})
}

func (s *Shell) addWatch(flags *pflag.FlagSet) action {
	mode := flags.StringP("mode", "m", "PERSISTENT_RECURSIVE", "PERSISTENT or PERSISTENT_RECURSIVE")
	return onPath(func(ctx context.Context, path string, _ []string) error {
		kind, ok := map[string]int32{"PERSISTENT": proto.AddPersistent, "PERSISTENT_RECURSIVE": proto.AddRecursive}[strings.ToUpper(*mode)]
		if !ok {
			return failf(statusUsage, "the mode is PERSISTENT or PERSISTENT_RECURSIVE, not %q", *mode)
		}
		return s.update(ctx, proto.Request{Op: proto.OpAddWatch, Path: path, WatchKind: kind}, false)
	})
}

func (s *Shell) removeWatches(flags *pflag.FlagSet) action {
	kinds := map[int32]*bool{
		proto.WatchChildren:   flags.BoolP("children", "c", false, "those on children"),
		proto.WatchData:       flags.BoolP("data", "d", false, "those on data"),
		proto.WatchPersistent: flags.BoolP("persistent", "p", false, "persistent ones"),
		proto.WatchRecursive:  flags.BoolP("recursive", "r", false, "recursive ones"),
		proto.WatchAny:        flags.BoolP("any", "a", false, "all, which is the default"),
	}
	return onPath(func(ctx context.Context, path string, _ []string) error {
		if flags.NFlag() > 1 {
			return failf(statusUsage, "name one kind of watch")
		}
		req := proto.Request{Op: proto.OpRemoveWatches, Path: path, WatchKind: proto.WatchAny}
		for kind, chosen := range kinds {
			if *chosen {
				req.WatchKind = kind
			}
		}
		return s.update(ctx, req, false)
	})
}
