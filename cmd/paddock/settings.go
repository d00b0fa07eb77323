package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/awsstore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/objectstore/miniostore"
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
	scriptDir   string   // Of java.env and zookeeper-env.sh; the file's, if empty.
}

func (s *sources) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&s.file, "config", "c", "", "read settings from this zoo.cfg `file`")
	flags.StringArrayVarP(&s.definitions, "define", "D", nil, "override one setting, as in -DtickTime=2000 (`key=value`)")
	flags.StringVar(&s.scriptDir, "env-dir", "", "read java.env and zookeeper-env.sh from this `dir`, not from that of zoo.cfg")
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

// settings is a command's configuration.
type settings struct {
	config.Config
	merged map[string]string
	// usesDefaultBucket is true if the bucket is the one folder that Paddock makes.
	usesDefaultBucket bool
	isBare            bool // Nothing stands in for a zoo.cfg, so the defaults do.
}

func (s *sources) load(log *slog.Logger) (settings, error) {
	all, err := s.collect()
	if err != nil {
		return settings{}, err
	}
	cfg, warnings, err := config.Parse(all.settings)
	for _, warning := range append(all.warnings, warnings...) {
		log.Warn("check the settings", "problem", warning)
	}
	return settings{cfg, config.Merge(all.settings), all.isBare && cfg.Bucket.URL == all.defaultURL, all.isBare}, err
}

// loadQuietly leaves the warnings to the server, and finds out which member it is.
func (s *sources) loadQuietly() (settings, error) {
	cfg, err := s.load(slog.New(slog.DiscardHandler))
	if err == nil {
		err = cfg.Identify()
	}
	return cfg, err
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
	env, envWarnings, envErr := readEnvironment(scriptDir, settingVariable)
	from := config.Sources{File: s.file, Arguments: s.arguments, Definitions: s.definitions, Env: env}
	given, warnings, givenErr := from.Gather()
	defaults := config.AdminAsInApache()
	if all.isBare = from.IsBare(); all.isBare {
		defaults, all.defaultURL, err = defaultSettings()
		if config.IsEnsemble(given) { // The other defaults suit only a server alone on loopback.
			defaults = slices.DeleteFunc(defaults, func(s config.Setting) bool { return s.Key != "dataDir" })
		} else if cfg, _, _ := config.Parse(slices.Concat(defaults, given)); cfg.IsExposed() { // Some words show paths.
			defaults = slices.DeleteFunc(defaults, func(s config.Setting) bool { return s.Key == "4lw.commands.whitelist" })
		}
	}
	all.settings, all.warnings = slices.Concat(defaults, given), slices.Concat(envWarnings, warnings)
	return all, errors.Join(err, envErr, givenErr)
}

func defaultSettings() (defaults []config.Setting, bucketURL string, err error) {
	dir, err := filepath.Abs(defaultBucketDir)
	bucketURL = (&url.URL{Scheme: "file", Path: dir}).String()
	return config.FromMap("the defaults", map[string]string{
		"clientPortAddress":      "127.0.0.1",
		"clientPort":             "2181",
		"dataDir":                defaultDataDir,
		"bucket.url":             bucketURL,
		"4lw.commands.whitelist": "*",
	}), bucketURL, err
}

// openBucket returns nil if no bucket is set. It touches no network.
func (s settings) openBucket(ctx context.Context) (objectstore.Store, error) {
	store, err := s.openDriver(ctx)
	if secrets := s.Bucket.Secrets; err == nil && store != nil && secrets.UsesAge() {
		return agestore.Open(store, agestore.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile})
	}
	return store, err
}

// openDriver is openBucket without age, which a server adds by itself.
func (s settings) openDriver(ctx context.Context) (objectstore.Store, error) {
	b := s.Bucket
	s3 := awsstore.Config{
		Bucket: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, Region: b.Region,
		CAFile: b.Secrets.CAFile, SSE: b.Secrets.SSE, KMSKeyID: b.Secrets.KMSKeyID,
	}
	switch {
	case b.URL == "":
		return nil, nil
	case b.Dir != "":
		return dirstore.Open(b.Dir), nil
	case b.Driver == "minio":
		return miniostore.Open(ctx, miniostore.Config(s3))
	}
	return awsstore.Open(ctx, s3)
}

// makeDefaultBucket makes no other folder: one that the operator named and that
// is missing may be an unmounted volume, which must not look empty.
func (s settings) makeDefaultBucket() error {
	if !s.usesDefaultBucket {
		return nil
	}
	return os.MkdirAll(s.Bucket.Dir, 0o750)
}

func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
