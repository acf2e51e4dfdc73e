// Package docs_test keeps the manual in step with the code.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	repository = os.DirFS("..")
	goBlock    = regexp.MustCompile("(?s)```go\n(.*?)```")
	link       = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
)

// read returns the repository's files with the given extension, by name.
func read(t *testing.T, extension string) map[string]string {
	files := make(map[string]string)
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git":
			return fs.SkipDir
		case path.Ext(name) != extension:
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		files[name] = string(text)
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

// plain keeps whole lines, and drops blank ones and the width of white space.
func plain(code string) string {
	lines := []string{""}
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(append(lines, ""), "\n")
}

func TestEveryGoBlockIsTakenFromCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, source := range read(t, ".go") {
		code.WriteString(plain(source) + "\x00")
	}
	blocks := 0
	for name, page := range read(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(strings.ReplaceAll(page, "\r\n", "\n"), -1) {
			blocks++
			assert.True(t, strings.Contains(code.String(), plain(block[1])), "%s has a block that is in no Go file:\n%s", name, block[1])
		}
	}
	assert.NotZero(t, blocks)
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for name, page := range read(t, ".md") {
		for _, target := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(page, ""), -1) {
			_, err := fs.Stat(repository, path.Join(path.Dir(name), target[1]))
			assert.NoError(t, err, "in %s", name)
		}
	}
}
