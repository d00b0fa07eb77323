package manual

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func docs(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if len(paths) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return paths
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := map[string]page{}
	for _, path := range append(docs(t), filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		pages[path] = readPage(t, path)
	}
	for path, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link)
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			if to.IsAbs() {
				continue
			}
			target := path
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(path), to.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", path, link)
			} else if to.Fragment != "" && !pages[target].anchors[to.Fragment] {
				t.Errorf("%s links to %s, which is no heading of the manual", path, link)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := readPage(t, filepath.Join(root, "README.md"))
	for _, path := range docs(t) {
		if link := "docs/" + filepath.Base(path); !slices.Contains(readme.links, link) {
			t.Errorf("README.md does not link to %s", link)
		}
	}
}
