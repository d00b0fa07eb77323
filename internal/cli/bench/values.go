package bench

import (
	"encoding/binary"
	"math/rand/v2"
)

// digitsPerDraw is how many hex digits one random number gives.
const digitsPerDraw = 16

// Values makes values of fresh random hex digits.
type Values struct {
	random rand.PCG
	digits []byte // Whole draws.
	size   int
}

// NewValues returns a source of values of size bytes.
func NewValues(size int) *Values {
	draws := (size + digitsPerDraw - 1) / digitsPerDraw
	return &Values{*rand.NewPCG(rand.Uint64(), rand.Uint64()), make([]byte, draws*digitsPerDraw), size}
}

// Next returns a value that is valid until the next call.
func (v *Values) Next() []byte {
	for rest := v.digits; len(rest) >= digitsPerDraw; rest = rest[digitsPerDraw:] {
		draw := v.random.Uint64()
		binary.LittleEndian.PutUint64(rest, hexDigits(draw))
		binary.LittleEndian.PutUint64(rest[8:], hexDigits(draw>>4))
	}
	return v.digits[:v.size]
}

// hexDigits turns the low half of each byte into its digit, eight at a time.
func hexDigits(word uint64) uint64 {
	const each = 0x0101010101010101
	nibbles := word & (0xf * each)
	isLetter := (nibbles + 6*each) >> 4 & each
	return nibbles + '0'*each + isLetter*('a'-'0'-10)
}
