// Package clock is where a server reads the time of day: for whatever it stores,
// sends, or compares with a time that was stored or sent. Deadlines and durations
// go by the monotonic clock, which never jumps, and use package time.
//
// Only a build with the tag "torture" can be told to jump.
package clock

import "time"

// Since is [time.Since] by this clock.
func Since(t time.Time) time.Duration { return Now().Sub(t) }
