// Package manual reads the README and the pages under docs, so that tests can hold them against the code.
// docs/contributing.md says what is checked, and how a block is excused.
package manual

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// Manual is every page.
type Manual struct {
	// Root is the repository's directory.
	Root  string
	Pages []*Page
}

// Page is one Markdown file.
type Page struct {
	// Path is relative to the root, with slashes.
	Path    string
	Anchors []string
	Blocks  []Block
	Tables  []Table
	Links   []Link
	Spans   []Span
	// JavaScript are the Spans that name what a Worker's script can or cannot use.
	JavaScript []Span

	source []byte
}

// Place is a line of a page.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// Block is a block of code. Its place is its first line of text.
type Block struct {
	Place    Place
	Language string
	Text     string
	// NotChecked and NotRun are the reasons that a comment above it gives.
	NotChecked, NotRun string
}

// Span is code within a line.
type Span struct {
	Place Place
	Text  string
}

// Link is a link or an image.
type Link struct {
	Place               Place
	Text, Target, Title string
}

// Table holds the code spans of a table's first column.
type Table struct {
	// Heading is the last one above it.
	Heading string
	Header  []Span
	Rows    []Span
}

// Read returns the manual of the repository that the test runs in.
func Read(t testlab.TB) Manual {
	t.Helper()
	m, err := read()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func read() (Manual, error) {
	root, err := os.Getwd()
	if err != nil {
		return Manual{}, err
	}
	for {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		if filepath.Dir(root) == root {
			return Manual{}, errors.New("the test does not run inside the repository")
		}
		root = filepath.Dir(root)
	}
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	if err != nil {
		return Manual{}, err
	}
	m, paths := Manual{Root: root}, []string{"README.md"}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".md") {
			paths = append(paths, "docs/"+entry.Name())
		}
	}
	for _, path := range paths {
		source, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return Manual{}, err
		}
		m.Pages = append(m.Pages, parse(path, source))
	}
	return m, nil
}

// Page returns nil if there is no such page.
func (m Manual) Page(path string) *Page {
	for _, page := range m.Pages {
		if page.Path == path {
			return page
		}
	}
	return nil
}

// Code returns the page's blocks in a language, but for those that are excused.
func (p *Page) Code(language string) (blocks []Block) {
	for _, block := range p.Blocks {
		if block.Language == language && block.NotChecked == "" {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func parse(path string, source []byte) *Page {
	p := &Page{Path: path, source: bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(p.source))
	heading, anchors := "", map[string]int{}
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			heading = p.text(node)
			anchor := anchorOf(heading)
			if anchors[anchor]++; anchors[anchor] > 1 {
				anchor = fmt.Sprintf("%s-%d", anchor, anchors[anchor]-1)
			}
			p.Anchors = append(p.Anchors, anchor)
		case *ast.FencedCodeBlock:
			p.Blocks = append(p.Blocks, p.block(node, string(node.Language(p.source))))
		case *ast.CodeBlock:
			p.Blocks = append(p.Blocks, p.block(node, ""))
		case *ast.CodeSpan:
			p.Spans = append(p.Spans, Span{p.place(node), p.text(node)})
			if heading == "What a script can use" {
				p.JavaScript = append(p.JavaScript, p.Spans[len(p.Spans)-1])
			}
		case *ast.Link:
			p.Links = append(p.Links, Link{p.place(node), p.text(node), string(node.Destination), string(node.Title)})
		case *ast.Image:
			p.Links = append(p.Links, Link{p.place(node), p.text(node), string(node.Destination), string(node.Title)})
		case *tables.Table:
			p.Tables = append(p.Tables, p.table(node, heading))
		}
	})
	return p
}

func walk(root ast.Node, visit func(ast.Node)) {
	visit(root)
	for child := root.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

var (
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	excuse      = regexp.MustCompile(`^<!-- not (checked|run): (.+) -->\s*$`)
)

// anchorOf names a heading as GitHub does.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func (p *Page) block(node ast.Node, language string) Block {
	b := Block{Place: p.place(node), Language: language, Text: string(node.Lines().Value(p.source))}
	if comment, ok := node.PreviousSibling().(*ast.HTMLBlock); ok {
		switch match := excuse.FindStringSubmatch(string(comment.Lines().Value(p.source))); {
		case match == nil:
		case match[1] == "checked":
			b.NotChecked = match[2]
		default:
			b.NotRun = match[2]
		}
	}
	return b
}

func (p *Page) table(node *tables.Table, heading string) Table {
	table := Table{Heading: heading}
	for row := node.FirstChild(); row != nil; row = row.NextSibling() {
		into := &table.Rows
		if row == node.FirstChild() {
			into = &table.Header
		}
		walk(row.FirstChild(), func(node ast.Node) {
			if node.Kind() == ast.KindCodeSpan {
				*into = append(*into, Span{p.place(node), p.text(node)})
			}
		})
	}
	return table
}

func (p *Page) text(node ast.Node) string {
	var all strings.Builder
	walk(node, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok {
			all.Write(piece.Segment.Value(p.source))
			if piece.SoftLineBreak() {
				all.WriteByte(' ')
			}
		}
	})
	return strings.ReplaceAll(all.String(), "\n", " ")
}

func (p *Page) place(node ast.Node) Place {
	offset := 0
	if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
		offset = node.Lines().At(0).Start
	}
	walk(node, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok && offset == 0 {
			offset = piece.Segment.Start
		}
	})
	return Place{p.Path, 1 + bytes.Count(p.source[:offset], []byte("\n"))}
}
