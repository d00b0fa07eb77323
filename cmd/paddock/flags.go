package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli"
)

// parsedFlag adds a flag that parse reads. Parse sees an empty value too, so an
// unset shell variable is not taken for a flag that was left out.
func parsedFlag[T any](flags *pflag.FlagSet, into *T, name string, parse func(string) (T, error), usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

func parseTime(text string) (time.Time, error) { return cli.ParseTime(text, time.Now()) }

// parsePoint takes a time or a zxid. Digits alone could be either.
func parsePoint(text string) (bucket.Target, error) {
	text = strings.TrimSpace(text)
	if text != "" && strings.Trim(text, "0123456789") == "" {
		return bucket.Target{}, errors.New("write a zxid in hex after 0x, or Unix seconds or milliseconds after @")
	}
	if strings.Trim(strings.ToLower(text), "x0123456789abcdef") == "" && text != "" {
		z, err := cli.ParseZxid(text)
		return bucket.Target{Zxid: bucket.Zxid(z)}, err
	}
	at, err := parseTime(text)
	if err != nil {
		err = fmt.Errorf("it is no zxid, such as 0x10000002a, and no time: %w", err)
	}
	return bucket.Target{Time: at}, err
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
