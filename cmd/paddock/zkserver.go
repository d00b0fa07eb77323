package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
)

// scriptName is the name under which the binary stands in for Apache's script.
// What goes to standard output is in that script's words, which other scripts match.
const scriptName = "zkServer.sh"

// startPatience is how long start waits for a server that neither comes up nor
// fails, such as one that restores or waits for its peers.
const startPatience = 5 * time.Second

func isScriptVariable(name, _ string) bool {
	return slices.Contains([]string{"ZOOCFG", "ZOOPIDFILE", "ZOO_LOG_DIR", "ZOO_LOG_FILE"}, name)
}

// script is one run of zkServer.sh.
type script struct {
	confDir string
	home    string // The parent of the script's directory.
	env     config.Env
	from    sources
}

func newScriptCommand() *cobra.Command {
	var s script
	root := &cobra.Command{
		Use: scriptName, Short: "Paddock, under the name of Apache ZooKeeper's script",
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("usage: zkServer.sh [--config DIR] start|start-foreground|stop|restart|status|version|print-cmd [zoo.cfg]")
		},
	}
	parsedFlag(root.PersistentFlags(), &s.confDir, "config", parseName, "the `directory` of zoo.cfg")
	add := func(name, short string, run func(*cobra.Command) error) {
		root.AddCommand(&cobra.Command{
			Use: name + " [zoo.cfg]", Short: short, Args: cobra.MaximumNArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				if err := s.locate(args); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Using config:", cmp.Or(s.from.file, "the environment"))
				return run(cmd)
			},
		})
	}
	add("start", "Start the server in the background", s.start)
	add("start-foreground", "Serve until SIGTERM or Ctrl-C", func(cmd *cobra.Command) error { return serve(cmd, s.from, bucket.Target{}, 0) })
	add("stop", "Stop the background server, and wait for its end", s.stop)
	add("restart", "Stop, and then start", s.restart)
	add("status", "Print the server's mode", s.status)
	add("print-cmd", "Print the command that start runs", s.printCommand)
	root.AddCommand(&cobra.Command{Use: "version", Short: "Print the version", Run: func(cmd *cobra.Command, _ []string) {
		fmt.Fprintln(cmd.OutOrStdout(), "Apache ZooKeeper, version", base.Version, base.BuildTime())
	}})
	serve := newServeCommand() // What start runs, where the binary has no other name than this.
	serve.Hidden = true
	root.AddCommand(serve)
	return root
}

// locate finds the settings where Apache's script looks for them.
func (s *script) locate(args []string) error {
	self, err := exec.LookPath(os.Args[0])
	if err != nil {
		return err
	}
	binDir, err := filepath.Abs(filepath.Dir(self))
	if err != nil {
		return err
	}
	s.home = filepath.Dir(binDir)
	// Apache's script gives these to the scripts that it reads. The server inherits them.
	if err := cmp.Or(os.Setenv("ZOOKEEPER_PREFIX", s.home), os.Setenv("ZOOBINDIR", binDir)); err != nil {
		return err
	}
	usual := filepath.Join(s.home, "conf")
	if packaged := filepath.Join(s.home, "etc", "zookeeper"); !config.Exists(usual) && config.Exists(packaged) {
		usual = packaged
	}
	dir, err := filepath.Abs(cmp.Or(s.confDir, os.Getenv("ZOOCFGDIR"), os.Getenv("ZOO_CONF_DIR"), usual))
	if err != nil {
		return err
	}
	if s.env, _, err = config.ReadEnv(dir, isScriptVariable); err != nil {
		return err
	}
	named := cmp.Or(strings.Join(args, ""), s.env["ZOOCFG"])
	s.from = sources{file: cmp.Or(named, "zoo.cfg"), scriptDir: dir}
	if filepath.Base(s.from.file) == s.from.file {
		s.from.file = filepath.Join(dir, s.from.file)
	}
	if named == "" && !config.Exists(s.from.file) && !(config.Sources{Env: s.env}).IsBare() {
		s.from.file = "" // An image's variables stand in for it.
	}
	return nil
}

// pidFile needs only dataDir to be right, so that a server can be stopped whatever was edited since.
func (s *script) pidFile() (string, error) {
	if path := s.env["ZOOPIDFILE"]; path != "" {
		return path, nil
	}
	all, err := s.from.collect()
	dataDir := config.Merge(all.settings)["dataDir"]
	if dataDir == "" {
		return "", cmp.Or(err, errors.New("dataDir is not set, so there is no pid file; set it, or ZOOPIDFILE"))
	}
	return filepath.Join(dataDir, "zookeeper_server.pid"), nil
}

func (s *script) logFile() string {
	host, _ := os.Hostname() // A name without it serves as well.
	name := cmp.Or(s.env["ZOO_LOG_FILE"], "zookeeper-"+s.env["USER"]+"-server-"+host+".out")
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(cmp.Or(s.env["ZOO_LOG_DIR"], filepath.Join(s.home, "logs")), name)
}

func (s *script) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	args := []string{"serve", "--env-dir", s.from.scriptDir}
	if s.from.file != "" {
		args = append(args, "--config", s.from.file)
	}
	return exec.Command(self, args...), err
}

func (s *script) printCommand(cmd *cobra.Command) error {
	server, err := s.command()
	if err != nil {
		return err
	}
	words := append(slices.Clone(server.Args), s.logFile())
	for i, word := range words {
		if words[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return err
		}
	}
	last := len(words) - 1
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(words[:last], " "), ">>", words[last], "2>&1 < /dev/null")
	return err
}

func (s *script) start(cmd *cobra.Command) error {
	err := s.launch(cmd.Context())
	outcome := "STARTED"
	if running, ok := errors.AsType[runningError](err); ok {
		outcome, err = running.Error()+".", errors.New("stop the running server first, or use restart")
	} else if err != nil {
		outcome = "FAILED TO START"
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Starting zookeeper ...", outcome)
	return err
}

// check fails where the settings, or the files that they name, would stop a start.
func (s *script) check(ctx context.Context) error {
	cfg, err := s.from.loadMember(quiet)
	if err == nil {
		_, err = cfg.checkFiles(ctx)
	}
	return err
}

func (s *script) launch(ctx context.Context) error {
	if err := s.check(ctx); err != nil { // First, since the pid file makes dataDir.
		return err
	}
	pidFile, pidErr := s.pidFile()
	server, commandErr := s.command()
	logFile := s.logFile()
	if err := cmp.Or(pidErr, commandErr); err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(pidFile), 0o750), os.MkdirAll(filepath.Dir(logFile), 0o750)); err != nil {
		return fmt.Errorf("%w; set ZOOPIDFILE and ZOO_LOG_DIR to where this user may write", err)
	}
	log, err := os.OpenFile(logFile, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return fmt.Errorf("%w; set ZOO_LOG_DIR to where this user may write", err)
	}
	defer log.Close()
	begin, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	server.Args = append(server.Args, fmt.Sprint("--ready-fd=", readyFD))
	server.Stdout, server.Stderr = log, log
	if err := startDaemon(server, pidFile, startPatience); err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(log, begin, 1<<16)) // The error names the file.
		return fmt.Errorf("%w; %s says:\n%s", err, logFile, strings.TrimSpace(string(said)))
	}
	return nil
}

func (s *script) stop(cmd *cobra.Command) error {
	pidFile, err := s.pidFile()
	if err != nil {
		return err
	}
	outcome := "STOPPED"
	switch err := stopDaemon(cmd.Context(), pidFile); {
	case errors.Is(err, errNotRunning):
		outcome = "no zookeeper to stop (the process in " + pidFile + " has ended)"
	case errors.Is(err, fs.ErrNotExist):
		outcome = "no zookeeper to stop (could not find file " + pidFile + ")"
	case err != nil:
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "Stopping zookeeper ...", outcome)
	return err
}

func (s *script) restart(cmd *cobra.Command) error {
	if err := s.check(cmd.Context()); err != nil {
		return fmt.Errorf("not restarting, since the settings would be refused:\n%w", err)
	}
	if err := s.stop(cmd); err != nil {
		return err
	}
	return s.start(cmd)
}
