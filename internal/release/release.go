// Package release says which build of Paddock this is.
package release

import (
	"runtime/debug"
	"time"
)

// Version leads with the Apache release whose protocol Paddock speaks, since
// clients read it to choose their features.
const Version = "3.9.5-paddock"

// Built returns the time of the build's commit, as Apache prints its own.
func Built() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if at, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
				built = at
			}
		}
	}
	return built.UTC().Format("2006-01-02 15:04") + " UTC"
}
