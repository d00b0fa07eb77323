package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
	zkshell "github.com/paddock-zk/paddock/internal/cli/shell"
)

type shellCommand struct {
	from        sources
	shell       zkshell.Shell
	addrs       []string
	useTLS      bool
	logins      logins
	jaasSection string
	at          bucket.Target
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

Flags go before the command. zkCli.sh's -server, -timeout and -waitforconnection
work too, and -D takes the place of its -client-configuration.

Commands ('paddock shell help COMMAND' describes one):
` + zkshell.Summary(),
		Example: `  paddock shell
  paddock shell -s zk1:2181,zk2:2181/kafka get /controller
  paddock shell -c zoo.cfg --auth digest:me:secret export /app app.json
  paddock shell -c zoo.cfg --at "1h ago" get /app/config
  paddock shell -s zk1:2281 --tls -Dssl.trustStore.location=ca.pem -Dssl.keyStore.location=me.pem
  paddock shell -s zk1:2181 --sasl Client -Djava.security.auth.login.config=jaas.conf`,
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
	flags.FuncP("server", "s", "connect to `host:port,...[/chroot]`, not to the servers of the settings", func(text string) (err error) {
		c.addrs, c.shell.Chroot, err = cli.ParseConnectString(text)
		return err
	})
	flags.BoolVar(&c.useTLS, "tls", false, "connect by TLS, with the settings ssl.*")
	c.logins.addFlags(flags, "")
	parsedFlag(flags, &c.jaasSection, "sasl", parseName, "log in by SASL, with this `section` of java.security.auth.login.config")
	parsedFlag(flags, &c.at, "at", parsePoint, "read the bucket's tree as it was at this time or zxid (`point`), with no server")
	flags.BoolVarP(&c.shell.ReadOnly, "read-only", "r", false, "also accept a server that has no quorum, and serves only reads")
	flags.DurationVar(&c.shell.Timeout, "timeout", 10*time.Second, "try to connect to each server for this `duration`")
	flags.DurationVar(&c.shell.Wait, "wait", 0, "if no server gives a session, keep trying for this `duration`")
	flags.DurationVar(&c.shell.SessionTimeout, "session-timeout", defaultSessionTimeout, "ask for a session timeout of this `duration`")
	for _, forServers := range []string{"server", "tls", "sasl"} {
		cmd.MarkFlagsMutuallyExclusive("at", forServers)
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return zkshell.BadUsage(explainFlagError(cmd, err)) })
	return cmd
}

func (c *shellCommand) run(cmd *cobra.Command, args []string) error {
	s := &c.shell
	if cmd.Flags().Changed("at") {
		cfg, err := c.from.load(quiet)
		if err != nil {
			return err
		}
		frozen, servers, err := cfg.serveInProcess(cmd.Context(), c.at, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer frozen.Close()
		s.Servers = servers
	} else if err := c.configure(); err != nil {
		return err
	}
	tuneShellGC(cmd.Context())
	defer s.Close()
	s.Out, s.Err, s.IsTerminal = os.Stdout, os.Stderr, term.IsTerminal(int(os.Stdout.Fd()))
	if term.IsTerminal(int(os.Stderr.Fd())) {
		s.Progress = os.Stderr
	}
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
	cfg, err := c.from.load(quiet)
	if err != nil {
		return err
	}
	if c.shell.Servers, err = cfg.servers(c.addrs, c.logins); err != nil {
		return err
	}
	if c.jaasSection != "" {
		c.shell.SASL, err = cfg.Auth.SASL.ClientLogin(c.jaasSection)
	}
	return err
}

// defaultSessionTimeout is zkCli.sh's.
const defaultSessionTimeout = 30 * time.Second

// respellZkCliFlags gives the shell's names to zkCli.sh's flags, which have one
// dash, and so would be read as runs of letters.
func respellZkCliFlags(args []string) []string {
	if len(args) == 0 || args[0] != "shell" {
		return args
	}
	args = slices.Clone(args)
	timeout, waitAt := defaultSessionTimeout.String(), 0
	for i := 1; i < len(args) && !isShellCommand(args[i]); i++ {
		switch args[i] {
		case "-server", "-client-configuration": // The second is then refused by its name.
			args[i] = "-" + args[i]
		case "-waitforconnection":
			waitAt = i
		case "-timeout":
			if args[i] = "--session-timeout"; i+1 < len(args) {
				if strings.Trim(args[i+1], "0123456789") == "" {
					args[i+1] += "ms"
				}
				timeout = args[i+1]
			}
		}
	}
	if waitAt > 0 {
		args[waitAt] = "--wait=" + timeout
	}
	return args
}

func isShellCommand(arg string) bool {
	return slices.ContainsFunc(zkshell.Names(), func(name string) bool { return strings.EqualFold(name, arg) })
}
