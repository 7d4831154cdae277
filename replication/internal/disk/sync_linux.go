package disk

import (
	"os"
	"syscall"
)

func syncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync "+file.Name(), err)
		}
	}
}
