package harness

import (
	"os/exec"
	"strconv"

	"github.com/stretchr/testify/require"
)

// CanFillDisk says whether FillDisk works here. It takes prlimit, which Linux has.
func CanFillDisk() bool {
	_, err := exec.LookPath("prlimit")
	return err == nil
}

// FillDisk makes every write of the running node to a file fail, until FreeDisk or a
// restart. It limits the size of its files, since a small disk would take root to mount.
func (n *Node) FillDisk() {
	n.t.Helper()
	n.limitFiles("1")
}

// FreeDisk ends FillDisk.
func (n *Node) FreeDisk() {
	n.t.Helper()
	n.limitFiles("unlimited")
}

func (n *Node) limitFiles(bytes string) {
	n.t.Helper()
	require.True(n.t, n.Running(), "node %s has ended", n.Addr)
	output, err := exec.Command("prlimit", "--pid", strconv.Itoa(n.Pid()), "--fsize="+bytes+":").CombinedOutput()
	require.NoError(n.t, err, "%s", output)
}
