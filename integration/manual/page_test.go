package manual

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

// page is what the tests need of a Markdown file.
type page struct {
	anchors map[string]bool
	links   []string
	blocks  map[block]string // The fenced blocks of one section and language, joined.
}

type block struct{ anchor, language string }

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, section := page{anchors: map[string]bool{}, blocks: map[block]string{}}, ""
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // Only this function could fail it.
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			section = p.addAnchor(string(node.Lines().Value(source)))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			p.blocks[block{section, string(node.Language(source))}] += string(node.Lines().Value(source))
		}
		return ast.WalkContinue, nil
	})
	return p
}

// addAnchor names a heading as GitHub does.
func (p page) addAnchor(heading string) string {
	base := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for repeat := 1; p.anchors[anchor]; repeat++ {
		anchor = fmt.Sprint(base, "-", repeat)
	}
	p.anchors[anchor] = true
	return anchor
}
