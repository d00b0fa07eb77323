package cli

import (
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
)

// This file reads the zxids, sessions, times, paths and addresses that
// operators type or paste.
//
// Invariant: it never guesses. Text with two meanings is an error that spells
// out both.

// paddedDigits is the width of a zxid in a bucket's keys.
const paddedDigits = 16

// ParseZxid reads a transaction's id.
func ParseZxid(text string) (int64, error) {
	zxid, err := id(text)
	if err == nil && zxid <= 0 {
		err = errors.New("no transaction has that zxid; the first is 0x1")
	}
	return zxid, err
}

// ParseSession reads a session's id. Java prints some as negative numbers.
func ParseSession(text string) (int64, error) {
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

// ParsePath reads a znode's path. A doubled or trailing slash does no harm.
func ParsePath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") {
		return "", errors.New("a znode's path starts with a slash, and includes any chroot")
	}
	return path.Clean(text), nil
}

// ParseConnectString reads addresses, and the chroot that may follow them. That is "" if it is the root.
func ParseConnectString(text string) (addrs []string, chroot string, err error) {
	hosts, below, _ := strings.Cut(text, "/")
	if strings.HasSuffix(hosts, ":") && strings.HasPrefix(below, "/") {
		return nil, "", errors.New("write host:port,host:port/chroot, not a URL")
	}
	addrs, err = ParseAddrs(hosts)
	return addrs, strings.TrimSuffix(path.Clean("/"+strings.TrimSpace(below)), "/"), err
}

// ParseAddrs reads a connect string that has no chroot. A host without a port has ZooKeeper's usual one.
func ParseAddrs(text string) (addrs []string, err error) {
	if strings.Contains(text, "/") {
		return nil, errors.New("write host:port,host:port, and put any chroot at the start of the path")
	}
	for addr := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), "2181")
		}
		addrs = append(addrs, addr)
	}
	if addrs == nil {
		return nil, errors.New("write host:port,host:port")
	}
	return addrs, nil
}
