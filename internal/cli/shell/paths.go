package shell

import (
	"context"
	"path"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/cli"
)

// Commands work on the server's paths. The chroot is added to those that the
// user gives, and taken off those that are printed, except in errors.

func (s *Shell) serverPath(typed string) string { return path.Join(s.Chroot, typed) }

// userPath leaves a path outside the chroot as it is.
func (s *Shell) userPath(p string) string {
	if s.Chroot == "" {
		return p
	}
	if rest, ok := strings.CutPrefix(p+"/", s.Chroot+"/"); ok {
		return "/" + strings.TrimSuffix(rest, "/")
	}
	return p
}

func parsePath(text string) (string, error) {
	p, err := cli.ParsePath(text)
	if err != nil {
		return "", failf(statusUsage, "%q is no path: it must start with a slash", text)
	}
	return p, nil
}

// onPath is an action whose first argument is a znode's path, "/" if there is none.
func (s *Shell) onPath(run func(ctx context.Context, path string, rest []string) error) action {
	return func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			args = []string{"/"}
		}
		p, err := parsePath(args[0])
		if err != nil {
			return err
		}
		return run(ctx, s.serverPath(p), args[1:])
	}
}

// onExactPath is onPath for a command that overwrites or deletes.
func (s *Shell) onExactPath(run func(ctx context.Context, path string, rest []string) error) action {
	return func(ctx context.Context, args []string) error {
		if err := s.checkExact(args[0]); err != nil {
			return err
		}
		return s.onPath(run)(ctx, args)
	}
}

// checkExact keeps /app/$UNSET from standing for /app.
func (s *Shell) checkExact(text string) error {
	p, err := parsePath(text)
	if err != nil || text == p || s.isPrompting && text == p+"/" { // Tab adds that slash.
		return err
	}
	return failf(statusUsage, "%q has an empty name, or . or ..; if you mean %s, write that", text, base.PrintableName(p))
}
