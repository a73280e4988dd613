package feed

import (
	"regexp"
	"sync"
)

// partitionValue matches the end of a folder such as "region=eu/", also where a URL has escaped it.
var partitionValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(=|%3[Dd])(?:[^/"\\]|\\.)*(/|%2[Ff])`)
})

// redacted keeps withheld values out of an error. It may name a data file, whose folders spell its partition's values.
func (r *Reader) redacted(err error) error {
	if len(r.options.Withhold) == 0 {
		return err
	}
	return withoutPartitions{err}
}

// withoutPartitions hides every partition's value, since a folder's name need not be that of its column.
type withoutPartitions struct{ cause error }

func (w withoutPartitions) Error() string {
	return partitionValue().ReplaceAllString(w.cause.Error(), "${1}…${2}")
}

func (w withoutPartitions) Unwrap() error { return w.cause }
