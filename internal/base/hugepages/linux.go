//go:build linux

package hugepages

import "syscall"

func ask(memory []byte) {
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // without them it is only slower
}
