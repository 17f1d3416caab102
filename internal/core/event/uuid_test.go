package event_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/event"
)

func TestOnlyAUUIDIsPackedWhateverByteChanges(t *testing.T) {
	const dashed = "01234567-89ab-cdef-fedc-ba9876543210"
	inOneCase := regexp.MustCompile(`^(?:[0-9a-f]{32}|[0-9A-F]{32})$`)
	plain := strings.ReplaceAll(dashed, "-", "")
	for _, uuid := range []string{dashed, strings.ToUpper(dashed), plain, strings.ToUpper(plain)} {
		for at := range uuid {
			for c := range 256 {
				id := []byte(uuid)
				id[at] = byte(c)
				want := inOneCase.MatchString(strings.ReplaceAll(string(id), "-", "")) && (c == '-') == (uuid[at] == '-')
				var packed [16]byte
				form, ok := event.PackUUID(&packed, id)
				require.Equal(t, want, ok, "%q", id)
				if ok {
					require.Equal(t, "x"+string(id), string(event.AppendUUID([]byte("x"), packed[:], form)))
				}
			}
		}
	}
}
