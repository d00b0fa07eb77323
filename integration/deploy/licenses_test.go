//go:build deploy

package deploy

import (
	"debug/buildinfo"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestEveryReleaseHasTheLicensesOfWhatIsLinked(t *testing.T) {
	t.Parallel()
	archive, deb, image := unpack(t), t.TempDir(), dist(t, "image/system")
	run(t, "dpkg-deb", "--extract", dist(t, "paddock_0.0.0-test_"+runtime.GOARCH+".deb"), deb)
	const docs = "/usr/share/doc/paddock"
	t.Run("archive", func(t *testing.T) { wantLicenses(t, archive+"/bin/paddock", archive) })
	t.Run("package", func(t *testing.T) { wantLicenses(t, deb+"/usr/bin/paddock", deb+docs) })
	t.Run("image", func(t *testing.T) { wantLicenses(t, image+"/bin/paddock", image+docs) })
}

// wantLicenses compares the licences in dir with the modules that the binary says it was built from.
func wantLicenses(t *testing.T, binary, dir string) {
	own, err := os.ReadFile(filepath.Join(dir, "LICENSE"))
	check(t, err)
	wantText(t, string(own), "Apache License", "Version 2.0")

	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	modules := []string{"go"}
	for _, module := range info.Deps {
		modules = append(modules, module.Path)
	}
	var files []string
	check(t, fs.WalkDir(os.DirFS(filepath.Join(dir, "licenses")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))

	license := regexp.MustCompile(`(?i)^(licen[cs]e|copying)`)
	for _, module := range modules {
		if !slices.ContainsFunc(files, func(f string) bool { return path.Dir(f) == module && license.MatchString(path.Base(f)) }) {
			t.Errorf("%s is linked, and has no licence", module)
		}
	}
	for _, file := range files {
		if !slices.ContainsFunc(modules, func(module string) bool { return strings.HasPrefix(file, module+"/") }) {
			t.Errorf("%s belongs to no linked module", file)
		}
	}
	// One notice, and one licence of code that a module has borrowed, stand for their kinds.
	for _, file := range []string{"github.com/aws/smithy-go/NOTICE", "github.com/klauspost/compress/zstd/internal/xxhash/LICENSE.txt"} {
		if !slices.Contains(files, file) {
			t.Errorf("%s is missing", file)
		}
	}
}
