package retry

import (
	"net/http"
	"strconv"
	"time"
)

// longestAsked keeps a mistaken server from stopping a client for good.
const longestAsked = time.Hour

// Header returns the pause that a response's Retry-After asks for, in seconds or as a date, or zero.
func Header(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestAsked)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(at), 0), longestAsked)
	}
	return 0
}
