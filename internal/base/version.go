package base

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"time"
)

// Version leads with the Apache release whose protocol Paddock speaks, since
// clients read it to choose their features.
const Version = protocol + "-paddock"

const protocol = "3.9.5"

// stamped is set by: -ldflags "-X github.com/paddock-zk/paddock/internal/base.stamped=v1.2.3".
var stamped string

// Build describes this binary.
type Build struct {
	Version  string    `json:"version"`
	Commit   string    `json:"commit,omitempty"`
	Time     time.Time `json:"commitTime,omitzero"`
	Protocol string    `json:"zookeeper"`
	Go       string    `json:"go"`
	Platform string    `json:"platform"`
}

// DescribeBuild takes the version that the linker stamped, or else the module's.
func DescribeBuild() Build {
	b := Build{Version: stamped, Protocol: protocol, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.time":
				b.Time, _ = time.Parse(time.RFC3339, setting.Value) // The go command wrote it.
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

// BuildTime returns the time of the build's commit, as Apache prints its own.
func BuildTime() string {
	return cmp.Or(DescribeBuild().Time, time.Unix(0, 0)).UTC().Format("2006-01-02 15:04") + " UTC"
}
