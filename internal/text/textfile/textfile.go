// Package textfile reads small text files however an editor saved them.
package textfile

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/feedd/feedd/change"
)

// MaxBytes is the size of the largest file that Read accepts.
const MaxBytes = 16 << 20

// Read returns a file as UTF-8 with LF line ends and no byte order mark. The file may be UTF-8, or UTF-16 with such a mark.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	saved, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(saved) > MaxBytes {
		return nil, change.Errorf(change.Unsupported, "%s is larger than the limit of %d MiB for a settings file", path, MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, change.Errorf(change.InvalidArgument, "%s is neither UTF-8 text nor UTF-16 with a byte order mark: save it as UTF-8", path)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}
