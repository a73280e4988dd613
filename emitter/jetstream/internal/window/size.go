// Package window decides which of a stream's messages may go, and whom the publisher waits for.
//
// A stream holds a gigabyte and a table may hold a terabyte, so the stream is a window on the feed, and moves as fast as
// its consumers do. Estimates here decide only how much is purged at a time. What may be purged is known from the consumers.
package window

import "time"

// share is the part of a window that is purged at a time, and that is worth sending at once.
const share = 8

// Size is what a stream holds at most, and what it may hold.
type Size struct {
	Bytes, Messages       int64
	MaxBytes, MaxMessages int64
	MaxAge                time.Duration
}

// Fit returns how many of the next messages there is room for, and their bytes.
func (s Size) Fit(messages int, size func(int) int64) (fits int, bytes int64) {
	for ; fits < messages && s.Messages+int64(fits) < s.MaxMessages; fits++ {
		next := size(fits)
		if s.Bytes+bytes+next > s.MaxBytes {
			break
		}
		bytes += next
	}
	return fits, bytes
}

// Add counts messages as in the stream.
func (s *Size) Add(messages int, bytes int64) {
	s.Messages, s.Bytes = s.Messages+int64(messages), s.Bytes+bytes
}

// IsAmple reports whether so much room is worth filling without waiting for more.
func (s Size) IsAmple(messages int, bytes int64) bool {
	return messages > 0 && (bytes >= s.MaxBytes/share || int64(messages) >= s.MaxMessages/share)
}

// Excess guesses how many of the oldest messages must go for the next ones to fit, with some room to spare.
func (s Size) Excess(messages int, size func(int) int64) uint64 {
	_, bytes := Size{MaxBytes: s.MaxBytes, MaxMessages: s.MaxMessages}.Fit(messages, size)
	excess := s.Messages - (s.MaxMessages - max(int64(messages), s.MaxMessages/share))
	if s.Bytes+bytes > s.MaxBytes && s.Messages > 0 {
		excess = max(excess, (s.Bytes+max(bytes, s.MaxBytes/share)-s.MaxBytes)/(s.Bytes/s.Messages))
	}
	return uint64(min(max(excess, 1), s.Messages))
}
