package shell

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base"
)

func commands() []command {
	return []command{
		{"ls", "[-s] [-w] [-R] [-e | -p] [-n limit] [--after name] path", "List children", "-R /app", 0, 1, (*Shell).ls},
		{"get", "[-s] [-w] [-b | -x] path", "Print data", "-s /app/config", 1, 1, (*Shell).get},
		{"stat", "[-w] path", "Print a znode's metadata", "/app", 1, 1, (*Shell).stat},
		{"create", "[-s] [-e | -c | -t ttl] path [data] [acl]", "Create a znode", `/app "some data" world:anyone:r`, 1, 3, (*Shell).create},
		{"set", "[-s] [-v version] [-b] path data", "Replace data", "-v 3 /app/config on", 1, 2, (*Shell).set},
		{"delete", "[-v version] path", "Delete a znode", "/app/config", 1, 1, (*Shell).delete},
		{"deleteall", "path [-b batch]", "Delete a subtree", "/app", 1, 1, (*Shell).deleteAll},
		{"tree", "[-d depth] [path]", "Draw a subtree", "-d 2 /app", 0, 1, (*Shell).tree},
		{"du", "[-d depth] [-n top] [path]", "Show which subtrees take the most memory", "-d 2 /", 0, 1, (*Shell).du},
		{"watch", "[--once] path", "Print each change in a subtree, until Ctrl-C", "/app", 1, 1, (*Shell).watch},
		{"export", "[--no-acl] path [file]", "Write a subtree as JSON", "/app app.json", 1, 2, (*Shell).export},
		{"import", "[--overwrite] [--no-acl] [--no-counters] file [path]", "Create a subtree from JSON", "app.json /copy", 1, 2, (*Shell).importSubtree},
		{"getAcl", "[-s] path", "Print an ACL", "/app", 1, 1, (*Shell).getACL},
		{"setAcl", "[-s] [-v version] [-R] path acl", "Replace an ACL", "/app auth::cdrwa,world:anyone:r", 2, 2, (*Shell).setACL},
		{"addauth", "scheme credential", "Log in", "digest user:password", 2, 2, (*Shell).addAuth},
		{"whoami", "", "Print the session's identities", "", 0, 0, (*Shell).whoAmI},
		{"addWatch", "[-m mode] path", "Set a lasting watch", "-m PERSISTENT /app", 1, 1, (*Shell).addWatch},
		{"removewatches", "path [-c | -d | -p | -r | -a] [-l]", "Remove watches", "/app -d", 1, 1, (*Shell).removeWatches},
		{"printwatches", "[on | off]", "Show or hide the events of watches", "off", 0, 1, (*Shell).printWatches},
		{"getEphemerals", "[path]", "List the session's ephemerals", "/locks", 0, 1, (*Shell).ephemerals},
		{"getAllChildrenNumber", "path", "Count the znodes below a path", "/app", 1, 1, (*Shell).count},
		{"sync", "path", "Wait until the server has caught up with its leader", "/", 1, 1, (*Shell).sync},
		{"setquota", "-n | -b | -N | -B limit path", "Set a soft or hard quota", "-N 1000 /app", 1, 1, (*Shell).setQuota},
		{"listquota", "path", "Print a quota and its use", "/app", 1, 1, (*Shell).listQuota},
		{"delquota", "[-n | -b | -N | -B] path", "Remove a quota, or one of its limits", "/app", 1, 1, (*Shell).deleteQuota},
		{"config", "[-c] [-w] [-s]", "Print the members", "-c", 0, 0, (*Shell).config},
		{"reconfig", "[-s] [-v version] -add lines | -remove ids | -members lines | -file path", "Change the members", "-remove 4", 0, 0, (*Shell).reconfig},
		{"connect", "[host:port,...[/chroot]]", "Open a new session", "zk2:2181", 0, 1, (*Shell).reconnect},
		{"close", "", "End the session", "", 0, 0, plain(func(s *Shell) error { s.Close(); return nil })},
		{"history", "", "List earlier commands", "", 0, 0, plain((*Shell).printHistory)},
		{"redo", "number", "Run an earlier command again", "3", 1, 1, (*Shell).redo},
		{"version", "", "Print this program's version", "", 0, 0, plain(func(s *Shell) error { return s.println("paddock " + base.DescribeBuild().Version) })},
		{"help", "[command]", "Describe the commands, or one", "create", 0, 1, (*Shell).help},
		{"quit", "", "Leave, as Ctrl-D does", "", 0, 0, plain(func(*Shell) error { return errQuit })},
	}
}

// plain defines a command without flags or arguments.
func plain(run func(*Shell) error) func(*Shell, *pflag.FlagSet) action {
	return func(s *Shell, _ *pflag.FlagSet) action {
		return func(context.Context, []string) error { return run(s) }
	}
}

// Names returns those of the commands.
func Names() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// Summary lists the commands, one a line.
func Summary() string {
	var lines []string
	for _, c := range commands() {
		lines = append(lines, fmt.Sprintf("  %-21s %s", c.name, c.summary))
	}
	return strings.Join(lines, "\n")
}

func (s *Shell) help(*pflag.FlagSet) action {
	return func(_ context.Context, args []string) error {
		if len(args) == 0 {
			return s.println(Summary() + "\n\n'help COMMAND' has its options and an example.")
		}
		c, err := find(args[0])
		if err != nil {
			return err
		}
		return s.describe(c)
	}
}

func (s *Shell) describe(c command) error {
	flags, _ := c.prepare(s)
	return s.println(fmt.Sprintf("%s.\n\nUsage: %s %s\n%s\nExample: %[2]s %[5]s", c.summary, c.name, c.syntax, flags.FlagUsages(), c.example))
}
