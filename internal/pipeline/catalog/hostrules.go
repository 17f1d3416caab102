package catalog

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/rollupd/rollupd/internal/core/calendar"
)

var (
	ianaVersion = regexp.MustCompile(`^(?:# version )?(\d{4}[a-z]+)`)
	zoneLink    = regexp.MustCompile(`(?m)^L (\S+) (\S+)$`)
)

// hostZones is the folder of this machine's zone files.
func hostZones() fs.FS { return os.DirFS(cmp.Or(os.Getenv("ZONEINFO"), "/usr/share/zoneinfo")) }

// rulesVersion names the rules in a folder, or else those built into Go.
func rulesVersion(folder fs.FS) string {
	for _, name := range []string{"tzdata.zi", "+VERSION"} {
		text, _ := fs.ReadFile(folder, name) // Linux has the one, and macOS the other
		if match := ianaVersion.FindSubmatch(text); match != nil {
			return string(match[1])
		}
	}
	return strings.Fields(runtime.Version())[0]
}

// readZoneFiles returns each zone's data. A folder that is not there has none.
func readZoneFiles(folder fs.FS) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, _ error) error { // the visit never fails
		if !calendar.IsZoneName(name) {
			return nil
		}
		if data, _ := fs.ReadFile(folder, name); bytes.HasPrefix(data, []byte("TZif")) {
			files[name] = data
		}
		return nil
	})
	// Debian leaves out the files of older names, such as Canada/Pacific.
	source, _ := fs.ReadFile(folder, "tzdata.zi")
	for _, link := range zoneLink.FindAllStringSubmatch(string(source), -1) {
		if target, name := link[1], link[2]; files[name] == nil && files[target] != nil {
			files[name] = files[target]
		}
	}
	return files
}
