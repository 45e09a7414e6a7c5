package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func words(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(string(data)), " ")
}

func TestTheManualShowsOnlyCodeThatIsCompiled(t *testing.T) {
	games, _ := filepath.Glob("../*/*.go")
	rules, _ := filepath.Glob("../*/rules/*.go")
	var source string
	for _, path := range append(games, rules...) {
		source += words(t, path)
	}
	for _, page := range []string{"writing-a-game.md", "channels.md"} {
		blocks := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(words(t, "../../docs/"+page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s shows no code", page)
		}
		for _, block := range blocks {
			if !strings.Contains(source, block[1]) {
				t.Errorf("%s shows code that is in no example: %s", page, block[1])
			}
		}
	}
}
