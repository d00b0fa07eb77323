package parse

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// All are matched in upper case. Go reads a fraction after any seconds, with a point or a comma.
	isoTime    = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:(Z|[A-Z]{3,5})|([+-]\d\d(?::?\d\d)?)(?: [A-Z]{3,5})?)?$`)
	dateTime   = regexp.MustCompile(`^[A-Z]{3} ([A-Z]{3} \d\d? \d\d:\d\d:\d\d(?:\.\d{3})?) (\S+) (\d{4})$`) // As date, zkCli and the shell print it.
	folderTime = regexp.MustCompile(`^(?:[A-Z]+-)?(\d{8}T\d{6}\.\d{3})/?$`)                                 // In the name of data that was set aside.
	unixTime   = regexp.MustCompile(`^@?(\d{10})(\d{3})?$`)
	agePart    = regexp.MustCompile(`(\d{1,5}) ?(?:(D)(?:AYS?)?|(H)(?:OURS?)?|(M)(?:IN(?:UTE)?S?)?|(S)(?:EC(?:OND)?S?)?) ?`)
	age        = regexp.MustCompile(`^(?:` + agePart.String() + `){1,4}AGO$`)
	ageUnits   = map[string]time.Duration{"D": 24 * time.Hour, "H": time.Hour, "M": time.Minute, "S": time.Second}

	errNotATime = errors.New(`write a date, a time and a zone, in quotes if there is a space, as in "2026-03-14 15:09:26Z" or 2026-03-14T16:09:26+01:00, or an age, as in "10m ago"`)
)

// Time reads a moment. It needs a zone, unless that of now is UTC.
func Time(text string, now time.Time) (time.Time, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if m := isoTime.FindStringSubmatch(text); m != nil {
		layout := "2006-01-02 15:04:05"
		if m[3] == "" {
			layout = "2006-01-02 15:04"
		}
		return inZone(layout, m[1]+" "+m[2]+m[3], m[4]+m[5], now.Location())
	}
	if m := dateTime.FindStringSubmatch(text); m != nil {
		return inZone("Jan 2 15:04:05 2006", m[1]+" "+m[3], m[2], now.Location())
	}
	if m := folderTime.FindStringSubmatch(text); m != nil {
		return time.Parse("20060102T150405.000", m[1])
	}
	if m := unixTime.FindStringSubmatch(text); m != nil {
		ms, err := strconv.ParseInt((m[1] + m[2] + "000")[:13], 10, 64)
		return time.UnixMilli(ms).UTC(), err
	}
	if !age.MatchString(text) {
		return time.Time{}, errNotATime
	}
	for _, m := range agePart.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(m[1]) // The pattern has checked it.
		now = now.Add(-time.Duration(n) * ageUnits[strings.Join(m[2:], "")])
	}
	return now.UTC(), nil
}

func inZone(layout, clock, zone string, local *time.Location) (time.Time, error) {
	utc, err := time.Parse(layout, clock)
	if err != nil {
		return time.Time{}, err
	}
	for _, offset := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout+offset, clock+zone); err == nil {
			return t.UTC(), nil
		}
	}
	here, err := time.ParseInLocation(layout, clock, local)
	if zone == "Z" || zone == "UTC" || zone == "GMT" || zone == "" && here.Equal(utc) {
		return utc, err
	}
	// Abbreviations are not unique: CST and IST each stand for three zones.
	problem := "it has no zone"
	if zone != "" {
		problem = zone + " does not say which offset is meant"
	}
	remedy := "write " + utc.Format(time.RFC3339Nano) + " for UTC, or put an offset such as +01:00 in place of the Z"
	if !here.Equal(utc) {
		remedy = fmt.Sprintf("write %s for UTC, or %s for this machine's zone", utc.Format(time.RFC3339Nano), here.Format(time.RFC3339Nano))
	}
	return time.Time{}, fmt.Errorf("%s; %s", problem, remedy)
}
