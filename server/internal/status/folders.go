package status

import (
	"embed"
	"io/fs"
)

// Folder is one of a server's two, as far as its status shows it.
type Folder interface {
	fs.FS
	Path(name string) string
}

// noFolder is empty, and is nowhere.
type noFolder struct{ embed.FS }

func (noFolder) Path(string) string { return "" }

// Snapshots returns where the server keeps its snapshots. A replica keeps none.
func (r *Reporter) Snapshots() Folder {
	if r.Dir == nil {
		return noFolder{}
	}
	return r.Dir.Snapshots
}

// Logs is [Reporter.Snapshots], for the logs.
func (r *Reporter) Logs() Folder {
	if r.Dir == nil {
		return noFolder{}
	}
	return r.Dir.Logs
}

// Size returns the bytes in dir. It leaves out what it cannot read, such as a file that was just purged.
func Size(dir fs.FS) (total int64) {
	entries, _ := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
