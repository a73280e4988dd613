//go:build !linux && !darwin

package file

import "os"

// identity is unknown on the systems that feedd is not released for.
func identity(*os.File) string { return "" }

func chownLikeFolder(*os.File, string) {}
