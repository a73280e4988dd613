package frame

import (
	"fmt"
	"unicode/utf16"
)

// maxEventHeader leaves half of the 64 KiB that JetStream allows a message's headers to the others.
const maxEventHeader = 32 << 10

// eventHeader returns an event's JSON in ASCII, which is all that some NATS clients take in a header, or "" if it does not fit.
func eventHeader(json []byte, room int) string {
	var header []byte
	for _, unit := range utf16.Encode([]rune(string(json))) {
		if unit < 0x7f {
			header = append(header, byte(unit))
		} else {
			header = fmt.Appendf(header, `\u%04x`, unit)
		}
	}
	if len(header) > min(room, maxEventHeader) {
		return ""
	}
	return string(header)
}
