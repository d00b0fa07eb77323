package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (s *Shell) watch(flags *pflag.FlagSet) action {
	once := flags.Bool("once", false, "end after the first change")
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		defer s.hidesEvents.Store(s.hidesEvents.Swap(false))
		select {
		case <-s.fired: // Of an earlier watch.
		default:
		}
		if _, err := s.do(ctx, proto.Request{Op: proto.OpAddWatch, Path: path, WatchKind: proto.AddRecursive}); err != nil {
			return err
		}
		fmt.Fprintf(s.Err, "Watching %s; Ctrl-C stops.\n", base.PrintableName(s.userPath(path)))
		var enough chan struct{}
		if *once {
			enough = s.fired
		}
		select {
		case <-s.link.Lost():
			return s.link.failure(s.link.Cause(), "changes from now on would be missed")
		case <-enough:
		case <-ctx.Done():
		}
		ctx = context.WithoutCancel(ctx)
		reply, err := s.do(ctx, proto.Request{Op: proto.OpRemoveWatches, Path: path, WatchKind: proto.WatchRecursive})
		if reply.Code == proto.MarshallingError { // Apache before 3.9 knows no such kind.
			_, err = s.do(ctx, proto.Request{Op: proto.OpRemoveWatches, Path: path, WatchKind: proto.WatchAny})
		}
		return err
	})
}

func (s *Shell) addWatch(flags *pflag.FlagSet) action {
	mode := flags.StringP("mode", "m", "PERSISTENT_RECURSIVE", "PERSISTENT or PERSISTENT_RECURSIVE")
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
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
	local := flags.BoolP("local", "l", false, "succeed without a connection, with which the watches went")
	return s.onPath(func(ctx context.Context, path string, _ []string) error {
		req, named := proto.Request{Op: proto.OpRemoveWatches, Path: path, WatchKind: proto.WatchAny}, 0
		for kind, chosen := range kinds {
			if *chosen {
				req.WatchKind, named = kind, named+1
			}
		}
		switch {
		case named > 1:
			return failf(statusUsage, "name one kind of watch")
		case *local && !s.isConnected():
			return nil
		}
		return s.update(ctx, req, false)
	})
}

func (s *Shell) printWatches(*pflag.FlagSet) action {
	return func(_ context.Context, args []string) error {
		switch {
		case len(args) == 0 && s.hidesEvents.Load():
			return s.println("printwatches is off")
		case len(args) == 0:
			return s.println("printwatches is on")
		case args[0] != "on" && args[0] != "off":
			return failf(statusUsage, "printwatches is on or off, not %q", args[0])
		}
		s.hidesEvents.Store(args[0] == "off")
		return nil
	}
}

var eventNames = map[proto.EventType]string{
	proto.NodeCreated: "NodeCreated", proto.NodeDeleted: "NodeDeleted",
	proto.NodeDataChanged: "NodeDataChanged", proto.NodeChildrenChanged: "NodeChildrenChanged",
}

func (s *Shell) printEvent(e client.Event) {
	if !s.hidesEvents.Load() {
		s.events.print(s.Out, eventNames[e.Type]+" "+base.PrintableName(s.userPath(e.Path))+"\n")
	}
	s.fired.Send()
}

// eventPrinter keeps events out of a line that a command prints in pieces. It cannot make them
// wait, since the replies behind them would wait too. It ignores a failed write, as the command will not.
type eventPrinter struct {
	mu      sync.Mutex
	isHeld  bool
	waiting bytes.Buffer
}

func (p *eventPrinter) print(out io.Writer, line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isHeld {
		out = &p.waiting
	}
	_, _ = io.WriteString(out, line)
}

func (p *eventPrinter) hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isHeld = true
}

func (p *eventPrinter) release(out io.Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = p.waiting.WriteTo(out)
	p.isHeld, p.waiting = false, bytes.Buffer{}
}
