package system_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestTheHealthCheckWorksWithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	certificate := testenv.NewCertificate(t, "rollupd.invalid")
	for _, flags := range [][]string{nil, {"--tls-cert", certificate.CertFile, "--tls-key", certificate.KeyFile}} {
		n := harness.Embedded(t).NewNode(append(flags, "--admin-key", accessAdminKey)...)
		// As in the image.
		env := []string{"ROLLUPD_LISTEN=" + strings.Replace(n.Addr, "127.0.0.1", "0.0.0.0", 1)}
		assert.Equal(t, 1, harness.Run(t, env, "ready").Code, "nothing listens yet")
		n.Process.Start()
		n.Await(func() error {
			if result := harness.Run(t, env, "ready"); result.Code != 0 {
				return fmt.Errorf("ready: %s", result.Stderr)
			}
			return nil
		})
		assert.NotContains(t, n.Log(), "handshake")
		if flags == nil {
			require.Zero(t, n.CLI("drain").Code)
			assert.Equal(t, 1, harness.Run(t, env, "ready").Code, "it drains")
		}
	}
}
