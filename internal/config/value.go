package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"

	"github.com/paddock-zk/paddock/internal/base"
)

// A setter checks a value and stores it. Its error gives cause and remedy.
type setter func(value string) error

// substitute is a setter's answer to a value that Apache reads as another:
// warn, and use that other.
type substitute struct{ value, reason string }

func (s substitute) Error() string { return s.reason }

const (
	maxInt  = math.MaxInt32
	maxLong = math.MaxInt64
	off     = -1 // As a lower bound: a negative number turns the feature off, and is stored as 0.
)

// numberRange describes the whole numbers that a key takes.
type numberRange struct {
	least, most int64
	base        int
}

// decimal is for the keys that Apache reads in base 10.
func decimal(least, most int64) numberRange { return numberRange{least, most, 10} }

// property is for Java system properties, where 0x starts hexadecimal and 0 octal.
func property(least, most int64) numberRange { return numberRange{least, most, 0} }

func number[T ~int | ~int32 | ~int64](field *T, unit T, s numberRange) setter {
	most := min(s.most, maxLong/int64(unit))
	return func(value string) error {
		if n, err := strconv.ParseInt(value, s.base, 64); err == nil && n < 0 && s.least == off {
			value = "0"
		}
		n, err := base.ParseNumber(value, s.base, s.least, most)
		if err == nil {
			*field = T(max(n, 0)) * unit
		}
		return err
	}
}

// raisedTo is for a count that Apache raises to a minimum.
func raisedTo(least int, field *int, s numberRange) setter {
	return func(value string) error {
		if err := number(field, 1, s)(value); err != nil {
			return err
		}
		if *field < least {
			return substitute{strconv.Itoa(least), fmt.Sprintf("raised to the minimum, %d", least)}
		}
		return nil
	}
}

// sessionBound takes milliseconds, or -1 for so many ticks.
func sessionBound(field *time.Duration, ticks time.Duration, tick *time.Duration) setter {
	return func(value string) error {
		if value == "-1" {
			*field = ticks * *tick
			return nil
		}
		return number(field, time.Millisecond, decimal(1, maxInt))(value)
	}
}

func duration(field *time.Duration) setter {
	return func(value string) error {
		d, err := str2duration.ParseDuration(value)
		if err != nil || d <= 0 {
			return errors.New("not a positive duration with a unit; write it like 500ms, 5s, 1h or 7d")
		}
		*field = d
		return nil
	}
}

func durationOrZero(field *time.Duration) setter {
	return func(value string) error {
		if d, err := str2duration.ParseDuration(value); err == nil && d == 0 {
			*field = 0
			return nil
		}
		return duration(field)(value)
	}
}

var minutesOrMonths = regexp.MustCompile(`^[\d.]+m$`)

// window is for a duration past which history is deleted.
func window(field *time.Duration) setter {
	return func(value string) error {
		if minutesOrMonths.MatchString(value) {
			return errors.New("m could be meant as months or as minutes; write months in days, like 180d, and minutes like 0h30m")
		}
		return duration(field)(value)
	}
}

func size(field *int64) setter {
	return func(value string) error {
		n, err := humanize.ParseBytes(value)
		// The library drops commas, and so would read 1,5GiB as 15GiB.
		if err != nil || n == 0 || n > maxLong || strings.Contains(value, ",") {
			return errors.New("not a positive size; write it like 500MB or 1.5GiB")
		}
		*field = int64(n)
		return nil
	}
}

// choice takes one of options, in any letter case.
func choice(field *string, options ...string) setter {
	return func(value string) error {
		chosen, err := base.ParseChoice(value, options...)
		if err == nil {
			*field = chosen
		}
		return err
	}
}

func either(field *bool, yes, no string) setter {
	return func(value string) error {
		chosen, err := base.ParseChoice(value, yes, no)
		*field = chosen == yes
		return err
	}
}

func boolean(field *bool) setter { return either(field, "true", "false") }

// safeguard is for a yes-or-no key that only its exact unsafe word changes.
// To read skipACL=true generously would weaken a deployment that Apache keeps safe.
func safeguard(field *bool, unsafe, effect string) setter {
	safe, synonym := "yes", "true"
	if unsafe == "yes" {
		safe, synonym = "no", "false"
	}
	return func(value string) error {
		switch {
		case value == unsafe:
			*field = unsafe == "yes"
		case strings.EqualFold(value, safe), strings.EqualFold(value, synonym):
			*field = safe == "yes"
		default:
			return substitute{safe, fmt.Sprintf("%s; as in Apache ZooKeeper, only %q changes that", effect, unsafe)}
		}
		return nil
	}
}

func text(field *string) setter {
	return func(value string) error {
		*field = value
		return nil
	}
}

func directory(field *string) setter {
	return func(value string) error {
		if value == "" {
			return errors.New("empty; name a directory")
		}
		*field = value
		return nil
	}
}

func address(field *string) setter {
	return func(value string) error {
		if value == "" {
			return substitute{"127.0.0.1", "empty means loopback, as in Apache ZooKeeper; use 0.0.0.0 for every interface"}
		}
		host, err := base.ParseHost(value)
		if err == nil {
			*field = host
		}
		return err
	}
}

var fourLetterWord = regexp.MustCompile(`^([a-z]{4}|\*)$`)

func fourLetterWords(field *[]string) setter {
	return func(value string) error {
		listed := commaList(value)
		allowed := slices.DeleteFunc(slices.Clone(listed), func(word string) bool { return !fourLetterWord.MatchString(word) })
		if kept := strings.Join(allowed, ","); len(allowed) < len(listed) {
			return substitute{kept, fmt.Sprintf("read as %q, since the rest is no four-letter word; write the list like ruok,mntr or as *, "+
				"with no quotes or comment", kept)}
		}
		allowed = append(allowed, "srvr") // zkServer.sh status needs it.
		slices.Sort(allowed)
		*field = slices.Compact(allowed)
		return nil
	}
}

func digestHash(field *string) setter {
	javaAliases := map[string]string{"SHA": "SHA1", "SHA-1": "SHA1", "SHA256": "SHA-256"}
	return func(value string) error {
		if name, ok := javaAliases[strings.ToUpper(value)]; ok {
			value = name
		}
		return choice(field, "SHA1", "SHA-256", "SHA3-256")(value)
	}
}

func superDigest(field *string) setter {
	return func(value string) error {
		if value != "" && !strings.Contains(value, ":") {
			return errors.New("not a digest identity; write user:hash, where hash is the base64 digest of user:password")
		}
		*field = value
		return nil
	}
}
