package tree

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestBrowsingGivesEachLastingChildOnceWhileOthersComeAndGo(t *testing.T) {
	const names = 40
	for seed := range uint64(200) {
		random, tree := rand.New(rand.NewPCG(seed, 0)), New()
		apply(tree, create("/a", ""), create("/b", ""))
		lasting, seen := map[string]bool{}, map[string]bool{}
		for i := range names {
			apply(tree, create(fmt.Sprint("/a/", i), "old"))
			lasting[fmt.Sprint(i)] = true
		}
		churn := func() {
			for range random.IntN(8) { // A freed place goes to either parent.
				name, parent := fmt.Sprint(random.IntN(names)), []string{"/a/", "/b/"}[random.IntN(2)]
				if tree.Get(parent+name) == nil {
					apply(tree, create(parent+name, "new"))
					continue
				}
				apply(tree, remove(parent+name))
				lasting[name] = lasting[name] && parent == "/b/"
			}
		}
		children := tree.BrowseChildren("/a")
		churn()
		for child := range children {
			name := string(child.Name)
			if seen[name] || string(child.Data) != "old" {
				t.Fatalf("seed %d: %s came twice, or is %s", seed, name, child.Data)
			}
			seen[name] = true
			churn()
		}
		for name, lasted := range lasting {
			if lasted && !seen[name] {
				t.Fatalf("seed %d: %s was passed over", seed, name)
			}
		}
	}
}
