package feed

import (
	"errors"
	"regexp"
	"sync"

	"github.com/feedd/feedd/change"
)

// partitionValue matches the end of a folder such as "region=eu/", also where a URL has escaped it. A quote ends a path only before a space or a stop.
var partitionValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(=|%3[Dd])(?:[^/"\\]|\\.|"+[^/" :,;)])*"*(/|%2[Ff])`)
})

// Redact keeps the values that the options withhold out of an error. It may name a data file, whose folders spell its partition's values.
// A feed's own errors have been through it.
func (o Options) Redact(err error) error {
	if err == nil || len(o.Withhold) == 0 {
		return err
	}
	// Whoever looks for the reason must not find the text behind it.
	if typed, is := errors.AsType[*change.Error](err); is {
		return &change.Error{Reason: typed.Reason, Oldest: typed.Oldest, Err: withoutPartitions{err}}
	}
	return withoutPartitions{err}
}

// withoutPartitions hides every partition's value, since a folder's name need not be that of its column.
type withoutPartitions struct{ cause error }

func (w withoutPartitions) Error() string {
	return partitionValue().ReplaceAllString(w.cause.Error(), "${1}…${2}")
}

func (w withoutPartitions) Unwrap() error { return w.cause }
