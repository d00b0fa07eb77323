package parse_test

import (
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/base/parse"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestZxidsAsTheyArePasted(t *testing.T) {
	testkit.CheckParser(t, parse.Zxid, "%#x", map[string]string{
		"0x10000002a":         "0x10000002a",
		"\t0X10000002A\r\n":   "0x10000002a",
		"10000002a":           "0x10000002a",
		"0000000100000025":    "0x100000025",
		"0x00000025":          "0x25",
		"7":                   "0x7",
		"72057594037927941":   "0x100000000000005",
		"100000025":           "!write 0x100000025 if that is hex, or 0x5f5e119 if it is decimal",
		"4294967333":          "!0x100000025 if it is decimal",
		"010":                 "!0x10 if that is hex, or 0xa if",
		"0":                   "!the first is 0x1",
		"0xffffffffffffffff":  "!the first is 0x1",
		"":                    "!write it in hex",
		"0x":                  "!write it in hex",
		"-1":                  "!write it in hex",
		"log.2a":              "!write it in hex",
		"0x1_0":               "!write it in hex",
		"0x10000000000000000": "!write it in hex",
	})
}

func TestSessionsAsTheyArePasted(t *testing.T) {
	testkit.CheckParser(t, parse.Session, "%d", map[string]string{
		"0x100000000000005":  "72057594037927941",
		"72057594037927941":  "72057594037927941",
		"0xff00000000000005": "-72057594037927931",
		"-72057594037927931": "-72057594037927931",
		"ann":                "!write it in hex",
	})
}

func timeIn(zone *time.Location) func(string) (string, error) {
	return func(text string) (string, error) {
		got, err := parse.Time(text, time.Date(2026, 3, 14, 18, 0, 0, 0, time.UTC).In(zone))
		return got.Format(time.RFC3339Nano), err
	}
}

func TestTimesAsTheyAreTyped(t *testing.T) {
	const second, exact = "2026-03-14T15:09:26Z", "2026-03-14T15:09:26.535Z"
	for _, zone := range []*time.Location{time.UTC, time.FixedZone("CET", 3600)} {
		testkit.CheckParser(t, timeIn(zone), "%s", map[string]string{
			second:                               second,
			exact:                                exact,
			" 2026-03-14t15:09:26z\n":            second,
			"2026-03-14  15:09:26 UTC":           second,
			"2026-03-14\u00a015:09:26 GMT":       second,
			"2026-03-14T16:09:26+01:00":          second,
			"2026-03-14 20:39:26 +0530":          second,
			"2026-03-14 7:09:26-08":              second,
			"2026-03-14 16:09:26.535 +0100 CET":  exact,
			"2026-03-14 15:09:26,535Z":           exact,
			"2026-03-14 15:09Z":                  "2026-03-14T15:09:00Z",
			"Sat Mar 14 15:09:26 UTC 2026":       second,
			"Wed Mar  4 15:09:26 +03 2026":       "2026-03-04T12:09:26Z",
			"Sat Mar 14 16:09:26.535 +0100 2026": exact,
			"superseded-20260314T150926.535":     exact,
			"@1773500966":                        second,
			"1773500966535":                      exact,
			"10m ago":                            "2026-03-14T17:50:00Z",
			"1h30m ago":                          "2026-03-14T16:30:00Z",
			"2 hours 1 minute ago":               "2026-03-14T15:59:00Z",
			"90 seconds ago":                     "2026-03-14T17:58:30Z",
			"2 days ago":                         "2026-03-12T18:00:00Z",
			"1d12h ago":                          "2026-03-13T06:00:00Z",

			"2026-03-14 15:09:26 CST":      "!CST does not say which offset is meant; write " + second + " for UTC",
			"Sat Mar 14 15:09:26 PST 2026": "!PST does not say",
			"2026-02-30 15:09:26Z":         "!day out of range",
			"2026-03-14 25:09:26Z":         "!hour out of range",
			"2026-03-14 3:09 PM":           "!a date, a time and a zone",
			"2026-03-14 3:09 PM UTC":       "!a date, a time and a zone",
			"2026-03-14":                   "!a date, a time and a zone",
			"15:09":                        "!a date, a time and a zone",
			"03/04/2026 15:09":             "!a date, a time and a zone",
			"-5m ago":                      "!a date, a time and a zone",
			"":                             "!a date, a time and a zone",
		})
	}
}

func TestTimeWithoutAZoneIsTakenOnlyWhereItHasOneMeaning(t *testing.T) {
	testkit.CheckParser(t, timeIn(time.UTC), "%s", map[string]string{"2026-03-14 15:09:26,535": "2026-03-14T15:09:26.535Z"})
	testkit.CheckParser(t, timeIn(time.FixedZone("CET", 3600)), "%s", map[string]string{
		"2026-03-14 15:09:26": "!write 2026-03-14T15:09:26Z for UTC, or 2026-03-14T15:09:26+01:00 for this machine's zone",
	})
}
