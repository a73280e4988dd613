//go:build !unix

package writable

import "os"

func access(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && info.Mode().Perm()&0o200 == 0 {
		return os.ErrPermission
	}
	return err
}
