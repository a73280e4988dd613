package orc

import "slices"

// skipStep is how many values are decoded at a time on the way to later ones.
const skipStep = 4096

// source is a stream, read as values.
type source interface {
	bytes() *stream
	// places is how many numbers of a row index entry place a value, after those that place a byte.
	places() int
	// resume forgets what was decoded, and goes on to the value that those numbers place.
	resume(place []int64)
	skip(values int64)
}

// runs is a source that decodes a run of values at a time, and can look ahead.
type runs[T any] struct {
	*stream
	// appendRun decodes at least one value, unless it fails.
	appendRun func([]T) []T
	decoded   []T
	used      int
}

func (r *runs[T]) bytes() *stream { return r.stream }

func (r *runs[T]) places() int { return 1 }

func (r *runs[T]) resume(place []int64) {
	r.forget()
	r.skip(place[0])
}

func (r *runs[T]) forget() { r.decoded, r.used = r.decoded[:0], 0 }

// peek returns the next n values, which last until the next call.
func (r *runs[T]) peek(n int) []T {
	if len(r.decoded)-r.used < n {
		r.decoded, r.used = r.decoded[:copy(r.decoded, r.decoded[r.used:])], 0
		for len(r.decoded) < n && r.in.err == nil {
			r.decoded = r.appendRun(r.decoded)
		}
		if r.in.err != nil {
			r.decoded = make([]T, n)
		}
	}
	return r.decoded[r.used : r.used+n]
}

func (r *runs[T]) consume(n int) []T {
	values := r.peek(n)
	r.used += n
	return values
}

func (r *runs[T]) skip(n int64) {
	for ; n > 0 && r.in.err == nil; n -= skipStep {
		r.consume(int(min(n, skipStep)))
	}
}

// extend returns values with n more, of any content, and those n.
func extend[T any](values []T, n int) (all, added []T) {
	all = slices.Grow(values, n)[:len(values)+n]
	return all, all[len(values):]
}

func fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

// minRepeats is the shortest run of equal values.
const minRepeats = 3

func newByteRuns(s *stream) *runs[byte] {
	return &runs[byte]{stream: s, appendRun: func(values []byte) []byte {
		var run []byte
		if header := int(int8(s.byte())); header < 0 {
			values, run = extend(values, -header)
			s.read(run)
		} else {
			values, run = extend(values, header+minRepeats)
			fill(run, s.byte())
		}
		return values
	}}
}

// bits is a source of booleans, as bytes that are 0 or 1.
type bits struct {
	runs[byte]
	packed *runs[byte]
}

func newBits(s *stream) *bits {
	b := &bits{packed: newByteRuns(s)}
	b.runs = runs[byte]{stream: s, appendRun: func(values []byte) []byte {
		b.packed.peek(1)
		for _, p := range b.packed.consume(len(b.packed.decoded) - b.packed.used) {
			values = append(values, p>>7, p>>6&1, p>>5&1, p>>4&1, p>>3&1, p>>2&1, p>>1&1, p&1)
		}
		return values
	}}
	return b
}

func (b *bits) places() int { return 2 }

func (b *bits) resume(place []int64) {
	b.packed.resume(place)
	b.runs.resume(place[1:])
}

// plain is a source of values of one width, one after the other.
type plain struct {
	*stream
	width int64
}

func (p plain) bytes() *stream { return p.stream }

func (plain) places() int { return 0 }

func (plain) resume([]int64) {}

func (p plain) skip(n int64) { p.discard(n * p.width) }
