package redis

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNeededCommandsCoverTheScriptsAndAreInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/operations.md")
	require.NoError(t, err)
	var names []string
	for _, call := range slices.Concat(needed, neededInCluster) {
		name := strings.Fields(call)[0]
		assert.Regexp(t, `\+`+regexp.QuoteMeta(name)+"[\\s`'\"]", string(manual))
		names = append(names, strings.Split(name, "|")[0])
	}
	files, err := filepath.Glob("../../../scripts/*.lua")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		script, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, call := range regexp.MustCompile(`call(?:_list)?\((?:[^'()]*, )?'([A-Z]+)'`).FindAllStringSubmatch(string(script), -1) {
			assert.Contains(t, names, strings.ToLower(call[1]), file)
		}
	}
}
