package sqldb

import (
	"crypto/rand"
	"strings"
)

// NewID returns a row id that users see, such as "key_" and 16 characters. Its
// 80 random bits need no coordination between nodes.
func NewID(kind string) string {
	return kind + "_" + strings.ToLower(rand.Text()[:16])
}
