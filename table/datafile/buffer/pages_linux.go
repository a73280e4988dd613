package buffer

import (
	"syscall"
	"unsafe"
)

// heapStep is the unit in which Go maps its heap, so the rest of a buffer's unit is where the next buffers will lie.
const heapStep = 4 << 20

// adviseHugePages changes no content, and a system that has no such pages ignores or refuses it.
func adviseHugePages(b []byte) {
	first := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	start, end := first&^(heapStep-1), (first+uintptr(len(b))+heapStep-1)&^(heapStep-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_HUGEPAGE)
}
