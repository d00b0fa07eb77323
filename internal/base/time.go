package base

import "time"

// FormatTime writes a time as RFC 3339 in UTC, with the milliseconds that a transaction
// has. Cut to seconds, it would name an earlier point when it is pasted back.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
