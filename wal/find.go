package wal

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// FindRecord searches a log, from byte start on, for the first intact record
// with a zxid above after. It needs no framing, so it sees past damage. It
// returns [io.EOF] if there is none.
func FindRecord(log io.ReaderAt, start, after int64) (offset int64, err error) {
	const probeSize = prefixSize + zxidOffset + 8
	window := make([]byte, 256<<10)
	for {
		n, err := log.ReadAt(window, start)
		if err != nil && err != io.EOF {
			return 0, err
		}
		if n < probeSize {
			return 0, io.EOF
		}
		for i := 0; i+probeSize <= n; i++ {
			checksum := binary.BigEndian.Uint64(window[i:])
			if checksum == 0 || checksum > math.MaxUint32 || Record(window[i+prefixSize:]).Zxid() <= after {
				continue
			}
			at, length := start+int64(i), int32(binary.BigEndian.Uint32(window[i+checksumSize:]))
			if found, err := isRecord(log, at, length); found || err != nil {
				return at, err
			}
		}
		start += int64(n - probeSize + 1)
	}
}

func isRecord(log io.ReaderAt, at int64, length int32) (bool, error) {
	if length < minPayloadSize {
		return false, nil
	}
	// The end mark rules out nearly every false start for the price of one byte.
	var mark [1]byte
	size := prefixSize + int64(length) + 1
	if _, err := log.ReadAt(mark[:], at+size-1); err != nil && err != io.EOF {
		return false, err
	}
	if mark[0] != endMark {
		return false, nil
	}
	_, err := NewReader(io.NewSectionReader(log, at, size), max(at, headerSize)).Next()
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return false, nil
	}
	return err == nil, err
}
