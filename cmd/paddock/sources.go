package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/config"
)

// What every command uses when it is given no file.
const (
	defaultDataDir   = "paddock-data"
	defaultBucketDir = "paddock-bucket"
)

// sources is where a command's settings come from, besides the environment.
type sources struct {
	file        string
	definitions []string
	arguments   []string // Apache's port and dataDir, in place of a file.
	scriptDir   string   // Of java.env and the like; the file's, if empty.
}

func (s *sources) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&s.file, "config", "c", "", "read settings from this zoo.cfg `file`")
	flags.StringArrayVarP(&s.definitions, "define", "D", nil, "override one setting, as in -DtickTime=2000 (`key=value`)")
	flags.StringVar(&s.scriptDir, "env-dir", "", "read java.env, zookeeper-env.sh and environment from this `dir`, not from that of zoo.cfg")
}

// takeFileOrPort is takeFile, for a command that also takes Apache's port and dataDir.
func (s *sources) takeFileOrPort(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && !cmd.Flags().Changed("config") {
		if _, err := strconv.Atoi(args[0]); err == nil {
			s.arguments = args
			return nil
		}
	}
	return s.takeFile(cmd, args)
}

// takeFile is a [cobra.PositionalArgs] that accepts the file as an argument too.
func (s *sources) takeFile(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("config") {
		args = append([]string{s.file}, args...)
	}
	switch {
	case len(args) == 0:
		s.file = config.NewEnv(os.Environ()).ImageFile()
		return nil
	case len(args) > 1:
		return fmt.Errorf("got %q; name one zoo.cfg, and write other settings as -Dkey=value", args)
	case args[0] == "": // Likely an unset variable, which must not select the defaults.
		return errors.New("the name of the zoo.cfg is empty; give its path, or leave it out to use the defaults")
	}
	s.file = args[0]
	return nil
}

// collected is the settings from the weakest source to the strongest.
type collected struct {
	settings   []config.Setting
	warnings   []string
	isBare     bool
	defaultURL string
}

func (s *sources) collect() (all collected, err error) {
	scriptDir := s.scriptDir
	if scriptDir == "" && s.file != "" {
		scriptDir = filepath.Dir(s.file)
	}
	env, envWarnings, envErr := config.ReadEnv(scriptDir, config.MayHoldSetting)
	from := config.Sources{File: s.file, Arguments: s.arguments, Definitions: s.definitions, Env: env}
	given, warnings, givenErr := from.Gather()
	defaults := config.AdminAsInApache()
	all.isBare = from.IsBare()
	if all.isBare {
		defaults, all.defaultURL, err = defaultSettings()
		if config.IsEnsemble(given) { // The other defaults suit only a server alone on loopback.
			defaults = slices.DeleteFunc(defaults, func(s config.Setting) bool { return s.Key != "dataDir" })
		} else if cfg, _, _ := config.Parse(slices.Concat(defaults, given)); cfg.IsExposed() { // Some words are costly, or reset statistics.
			defaults = slices.DeleteFunc(defaults, func(s config.Setting) bool { return s.Key == "4lw.commands.whitelist" })
		}
	}
	all.settings, all.warnings = slices.Concat(defaults, given), slices.Concat(envWarnings, warnings)
	return all, errors.Join(err, envErr, givenErr)
}

func defaultSettings() (defaults []config.Setting, bucketURL string, err error) {
	dir, err := filepath.Abs(defaultBucketDir)
	bucketURL = (&url.URL{Scheme: "file", Path: dir}).String()
	return config.FromMap(config.SourceDefault, map[string]string{
		"clientPortAddress":      "127.0.0.1",
		"clientPort":             "2181",
		"dataDir":                defaultDataDir,
		"bucket.url":             bucketURL,
		"4lw.commands.whitelist": "*",
	}), bucketURL, err
}
