package cli

import (
	"errors"
	"net"
	"path"
	"strings"
)

// This file reads the paths and addresses that operators type or paste.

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
