//go:build torture

package clock

import (
	"os"
	"time"
	"unsafe"
)

// OffsetFile is the variable that names a file with a duration, such as "-3h".
// The clock is off by whatever that file says at the moment.
const OffsetFile = "TORTURE_CLOCK_FILE"

// Now is [time.Now] on a machine whose clock has been set.
func Now() time.Time {
	name := os.Getenv(OffsetFile)
	if name == "" {
		return time.Now()
	}
	text, err := os.ReadFile(name)
	if err != nil {
		panic(err)
	}
	offset, err := time.ParseDuration(string(text))
	if err != nil {
		panic(err)
	}
	return jump(time.Now(), offset)
}

// readings is the start of a [time.Time] from [time.Now].
type readings struct {
	wall      uint64
	monotonic int64
}

// jump moves t's time of day and leaves its monotonic reading, which package time has no way to do.
func jump(t time.Time, offset time.Duration) time.Time {
	moved := t.Add(offset)
	(*readings)(unsafe.Pointer(&moved)).monotonic = (*readings)(unsafe.Pointer(&t)).monotonic
	return moved
}
