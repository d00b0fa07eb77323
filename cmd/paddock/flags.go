package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
)

// parsedFlag adds a flag that parse reads. Parse sees an empty value too, so an
// unset shell variable is not taken for a flag that was left out.
func parsedFlag[T any](flags *pflag.FlagSet, into *T, name string, parse func(string) (T, error), usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

func parseTime(text string) (time.Time, error) { return parse.Time(text, time.Now()) }

func parsePoint(text string) (bucket.Target, error) { return bucket.ParseTarget(text, time.Now()) }

func addAuthorFlags(flags *pflag.FlagSet, filter *txlog.AuthorFilter) {
	parsedFlag(flags, &filter.User, "user", parseName, "list what the user with this `name` did, as in alice or digest:alice")
	parsedFlag(flags, &filter.Network, "address", txlog.ParseNetwork, "list what was done from this `IP` address or CIDR block")
}

func parseTimeline(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n, nil
	}
	return 0, errors.New("timelines are numbered from 1")
}

func parseName(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func explainFlagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}
