package bucket

import (
	"runtime"
	"time"
)

const (
	// allowancePerThread is how many bytes a second are always compressed, for about 2% of each core.
	allowancePerThread = 8 << 20
	// maxAllowance leaves the one core that compresses well ahead of the log.
	maxAllowance = 128 << 20
	// savedAllowance is how much a quiet server saves up for a burst.
	savedAllowance = 32 << 20
	// sampleSize is the least that says more of speed than of latency. Every segment has that much compressed.
	sampleSize = 1 << 20
)

// allowance is in plain bytes a second.
func allowance() float64 { return float64(min(allowancePerThread*runtime.GOMAXPROCS(0), maxAllowance)) }

// effort decides how much of a segment to compress. Within an allowance, that is all of it. Beyond
// that, clients need the cores, so it compresses only if that saves more time on the link than it takes.
type effort struct {
	credit float64   // What is left of the allowance.
	asOf   time.Time // By the transactions' times, so that a backlog is judged as the load that it was.

	compressTime average // Seconds for each plain byte.
	ratio        average // Compressed bytes for each plain one.
	uploadTime   average // Seconds for each byte.
}

// bytesToCompress is for a segment of size plain bytes, written from first to last.
func (e *effort) bytesToCompress(size int64, first, last time.Time) int64 {
	earned := func(from, to time.Time) float64 {
		return max(to.Sub(from).Seconds(), 0) * allowance()
	}
	e.credit, e.asOf = min(e.credit+earned(e.asOf, first), savedAllowance)+earned(first, last), last
	if e.credit >= float64(size) || size < 2*sampleSize || e.compressionSavesTime() {
		e.credit = max(e.credit-float64(size), 0)
		return size
	}
	e.credit = 0 // Or a steady load would have some segments of each kind.
	return sampleSize
}

// isSpent reports whether the log has outrun the allowance.
func (e *effort) isSpent() bool { return e.credit == 0 }

// compressionSavesTime takes a link to be slow until it has been measured.
func (e *effort) compressionSavesTime() bool {
	return e.uploadTime.bytes == 0 || e.compressTime.bytes == 0 ||
		e.uploadTime.perByte()*(1-e.ratio.perByte()) > e.compressTime.perByte()
}

func (e *effort) noteCompression(plain, compressed int64, took time.Duration) {
	e.compressTime.add(took.Seconds(), plain)
	e.ratio.add(float64(compressed), plain)
}

func (e *effort) noteUpload(size int64, took time.Duration) { e.uploadTime.add(took.Seconds(), size) }

// average is of the last few samples.
type average struct{ sum, bytes float64 }

func (a *average) add(amount float64, bytes int64) {
	const kept = 0.75
	if bytes >= sampleSize {
		a.sum, a.bytes = a.sum*kept+amount, a.bytes*kept+float64(bytes)
	}
}

func (a *average) perByte() float64 { return a.sum / a.bytes }
