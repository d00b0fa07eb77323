package prep

import (
	"strings"
	"unicode/utf8"

	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// ChangesReserved reports whether req would write a znode that no ACL can open to who.
func ChangesReserved(req *proto.Request, who *auth.Principal) bool {
	for i := range req.Parts {
		if ChangesReserved(&req.Parts[i], who) {
			return true
		}
	}
	isSibling := req.Mode.IsSequential() && tree.Parent(req.Path) == tree.SystemPath
	return req.Op.Plain() != proto.OpCheck && isReserved(req.Path, who) && !isSibling
}

func isReserved(path string, who *auth.Principal) bool {
	return isWithin(path, tree.IdentityPath) && !who.IsServer() || isWithin(path, ratequota.Path) && !who.IsSuper()
}

func isWithin(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/')
}

func isBuiltIn(path string) bool {
	return path == "/" || path == tree.SystemPath || path == tree.QuotaPath || path == tree.ConfigPath
}

// hasParent is the weak test that comes before a parent is looked up.
func hasParent(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func isValidPath(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	start := 1 // Of the current name.
	for i := start; i < len(path); i++ {
		switch c := path[i]; {
		case c-'0' <= '~'-'0': // Most bytes take only this test.
		case c == '/':
			if isEmptyOrDots(path[start:i]) {
				return false
			}
			start = i + 1
		case c < ' ' || c > '~':
			r, size := utf8.DecodeRuneInString(path[i:])
			if i += size - 1; isForbidden(r) {
				return false
			}
		}
	}
	return path == "/" || !isEmptyOrDots(path[start:])
}

func isEmptyOrDots(name string) bool { return name == "" || name == "." || name == ".." }

// isForbidden covers all above U+FFFF, which Java sees as surrogates, and bad
// UTF-8, which reads as U+FFFD.
func isForbidden(r rune) bool {
	return r <= 0x1f || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
}
