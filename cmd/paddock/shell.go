package main

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-zk/paddock/internal/input"
	zkshell "github.com/paddock-zk/paddock/internal/shell"
	"github.com/paddock-zk/paddock/internal/subtree"
)

type shellCommand struct {
	from     sources
	shell    zkshell.Shell
	useTLS   bool
	auth     []string
	authFile string
}

func newShellCommand() *cobra.Command {
	var c shellCommand
	cmd := &cobra.Command{
		Use:   "shell [flags] [command [arguments]]",
		Short: "Read and change znodes, as with zkCli.sh",
		Long: `Read and change znodes on Paddock or Apache, as with zkCli.sh.

It runs the command given. Without one, it prompts on a terminal, or else runs
each line of standard input until one fails. The exit status is 2 for bad usage,
3 for no connection, 4 for no such znode, 5 for a conflict, 6 for permission
denied, 127 for an unknown command, and 1 for any other failure.

Commands ('paddock shell help COMMAND' describes one):
` + zkshell.Summary(),
		Example: `  paddock shell
  paddock shell -s zk1:2181,zk2:2181 get /app/config
  paddock shell -c zoo.cfg --auth digest:me:secret export /app app.json
  paddock shell -s zk1:2281 --tls -Dssl.trustStore.location=ca.pem -Dssl.keyStore.location=me.pem`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return zkshell.Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	c.from.addFlags(flags)
	flags.FuncP("server", "s", "connect to `host:port,...`, not to the servers of the settings", func(text string) (err error) {
		if text == "erver" {
			return errors.New("write zkCli.sh's -server as --server, or -s")
		}
		c.shell.Addrs, err = input.Addrs(text)
		return err
	})
	flags.BoolVar(&c.useTLS, "tls", false, "connect by TLS, with the settings ssl.*")
	flags.StringArrayVar(&c.auth, "auth", nil, "log in as `digest:user:password`")
	parsedFlag(flags, &c.authFile, "auth-file", parseName, "read an --auth from each line of this `file`")
	flags.DurationVar(&c.shell.Timeout, "timeout", 10*time.Second, "try to connect to each server for this `long`")
	return cmd
}

func (c *shellCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.configure(); err != nil {
		return err
	}
	s := &c.shell
	defer s.Close()
	s.Out, s.Err, s.IsTerminal = os.Stdout, os.Stderr, term.IsTerminal(int(os.Stdout.Fd()))
	switch {
	case len(args) > 0:
		s.In = os.Stdin
		return s.Run(cmd.Context(), args)
	case !s.IsTerminal || !term.IsTerminal(int(os.Stdin.Fd())):
		return s.RunScript(cmd.Context(), os.Stdin)
	}
	var historyFile string
	if dir, err := os.UserCacheDir(); err == nil {
		historyFile = filepath.Join(dir, "paddock", "history")
	}
	return s.Interact(cmd.Context(), os.Stdin, os.Stdout, historyFile)
}

func (c *shellCommand) configure() error {
	if c.useTLS {
		c.from.definitions = append(c.from.definitions, "client.secure=true")
	}
	cfg, err := c.from.load(slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	s := &c.shell
	if s.Addrs == nil {
		s.Addrs = cfg.ClientAddrs()
	}
	if s.Addrs == nil {
		return errors.New("the settings name no client port; give --server host:port")
	}
	if s.Dialer, err = cfg.dialer(); err != nil {
		return err
	}
	s.Credentials, err = subtree.ReadCredentials(c.auth, c.authFile)
	return err
}
