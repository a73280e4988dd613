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

// Request is the policy for one request to a catalog or a store, in a command and in the server alike.
var Request = Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second, Attempts: 6, Within: time.Minute}

// Status reports whether the same request may get a better answer than this HTTP status.
func Status(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}
