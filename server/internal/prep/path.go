package prep

import (
	"strings"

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
	return tree.IsWithin(path, tree.IdentityPath) && !who.IsServer() || tree.IsWithin(path, ratequota.Path) && !who.IsSuper()
}

func isBuiltIn(path string) bool {
	return path == "/" || path == tree.SystemPath || path == tree.QuotaPath || path == tree.ConfigPath
}

// hasParent is the weak test that comes before a parent is looked up.
func hasParent(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}
