package manual

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/testkit/checkout"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		title := strings.ToLower(link.ReplaceAllString(match[1], ""))
		name := strings.ReplaceAll(punctuation.ReplaceAllString(title, ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func resolves(files fs.FS, from, target string) bool {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err == nil
	}
	if address.Path != "" {
		from = path.Join(path.Dir(from), address.Path)
	}
	if address.Fragment == "" || path.Ext(from) != ".md" {
		_, err := fs.Stat(files, from)
		return err == nil
	}
	page, err := fs.ReadFile(files, from)
	return err == nil && slices.Contains(anchors(string(page)), address.Fragment)
}

func brokenLinks(t *testing.T, files fs.FS) (broken []string) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && entry.Name()[0] == '.' && name != ".github" {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		page, err := fs.ReadFile(files, name)
		prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(string(page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if !resolves(files, name, match[1]) {
				broken = append(broken, name+": "+match[1])
			}
		}
		return err
	}))
	return broken
}

func TestEveryLinkResolves(t *testing.T) {
	broken := brokenLinks(t, os.DirFS(checkout.Root()))
	require.Zero(t, len(broken), "these lead nowhere:\n%s", strings.Join(broken, "\n"))
}

func TestBrokenLinksAreFound(t *testing.T) {
	require.Equal(t, []string{"docs/a.md: gone.md", "docs/a.md: ../b.md#comment", "docs/a.md: #b"}, brokenLinks(t, fstest.MapFS{
		"b.md": {Data: []byte("# From `latest`, again\n```sh\n# comment\n```\n## B\n## B\n")},
		"docs/a.md": {Data: []byte("[1](../b.md#from-latest-again) [2](../b.md#b-1) [3](https://example.com) `f[T](x)`\n" +
			"[4](gone.md) [5](../b.md#comment) [6](#b)")},
	}))
}
