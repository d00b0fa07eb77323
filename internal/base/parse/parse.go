// Package parse reads the zxids, sessions and times that operators type or paste.
//
// Invariant: it never guesses. Text with two meanings is an error that spells out both.
package parse

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// paddedDigits is the width of a zxid in a bucket's keys.
const paddedDigits = 16

// Zxid reads a transaction's id.
func Zxid(text string) (int64, error) {
	zxid, err := id(text)
	if err == nil && zxid <= 0 {
		err = errors.New("no transaction has that zxid; the first is 0x1")
	}
	return zxid, err
}

// Session reads a session's id. Java prints some as negative numbers.
func Session(text string) (int64, error) {
	if session, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && session < 0 {
		return session, nil
	}
	return id(text)
}

// id takes hex. Logs write it with 0x and file names without, while mntr and
// most clients write decimal, so bare digits may be either.
func id(text string) (int64, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	isHex = isHex || len(digits) == paddedDigits && digits[0] == '0'
	hex, hexErr := strconv.ParseUint(digits, 16, 64)
	decimal, decimalErr := strconv.ParseUint(digits, 10, 64)
	switch mayBeHex, mayBeDecimal := hexErr == nil, decimalErr == nil && !isHex; {
	case mayBeHex && mayBeDecimal && hex != decimal:
		return 0, fmt.Errorf("write %#x if that is hex, or %#x if it is decimal", hex, decimal)
	case mayBeHex:
		return int64(hex), nil
	case mayBeDecimal:
		return int64(decimal), nil
	}
	return 0, errors.New("write it in hex, as in 0x10000002a")
}
