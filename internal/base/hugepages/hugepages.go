// Package hugepages spares random reads of a large table a walk of the page tables each.
package hugepages

import "unsafe"

const pageSize = 2 << 20

// Ask asks for huge pages under a table that has not been written yet.
func Ask(table []uint32) {
	if size := 4 * len(table); size >= 2*pageSize {
		ask(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), size))
	}
}
