// Package parallel shares the encoding of one batch among cores. No result depends on how many there are.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/feedd/feedd/internal/panics"
)

const (
	// MaxShares bounds the pieces of a batch, and the cores that work on them.
	MaxShares = 8
	// ShareRows is the fewest rows that repay waking another core.
	ShareRows = 512
)

// Each runs the tasks 0 to n-1, and returns the error of the lowest that failed.
func Each(n int, task func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = panics.Task(func() error { return task(i) })()
		}
	}
	var others sync.WaitGroup
	for range min(n, MaxShares, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}

// Shares holds the bytes of a batch's rows, in pieces. The zero value is ready.
type Shares struct{ pieces [MaxShares][]byte }

// Encode has rows [from, to) appended, in runs that each have a share number below [MaxShares]. It returns the
// pieces in order, which last until the next call. After a failure, they end with what the failed run returned.
func (s *Shares) Encode(from, to int, run func(share int, dst []byte, from, to int) ([]byte, error)) ([][]byte, error) {
	rows := to - from
	pieces := s.pieces[:max(1, min(rows/ShareRows, MaxShares))]
	var done [MaxShares]bool
	err := Each(len(pieces), func(i int) (err error) {
		pieces[i] = pieces[i][:0]
		pieces[i], err = run(i, pieces[i], from+i*rows/len(pieces), from+(i+1)*rows/len(pieces))
		done[i] = err == nil
		return err
	})
	for i := range pieces {
		if !done[i] {
			return pieces[:i+1], err
		}
	}
	return pieces, nil
}
