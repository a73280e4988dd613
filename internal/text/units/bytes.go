// Package units reads sizes, durations and times as people type them in flags and config files.
package units

import (
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/change"
)

// Bytes is a size such as "256MiB", "1.5 GB" or "4096".
type Bytes int64

// String returns the size in binary units, rounded for people to read.
func (b Bytes) String() string {
	return strings.ReplaceAll(humanize.IBytes(uint64(max(b, 0))), " ", "")
}

// Set reads a flag's value.
func (b *Bytes) Set(text string) error {
	text = strings.TrimSpace(text)
	size, err := humanize.ParseBytes(text)
	// A comma is a decimal point in half the world and a separator in the other.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return change.Errorf(change.InvalidArgument, "%q is not a size: write one such as 256MiB or 1.5GB", text)
	}
	*b = Bytes(size)
	return nil
}

// Type names the value in a flag's help.
func (Bytes) Type() string { return "size" }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Bytes) UnmarshalText(text []byte) error { return b.Set(string(text)) }
