package share

import (
	"maps"
	"slices"
)

// Member is one open reader of the table. It is for one goroutine.
type Member struct {
	diffs  *Diffs
	view   uint64
	fields []int
	// Solitary has the member decode only its own columns. It is for one that takes a single look, on which no other waits.
	Solitary bool
}

// counter counts how many there are of each value.
type counter[K comparable] map[K]int

func (c counter[K]) add(count int, values ...K) {
	for _, value := range values {
		if c[value] += count; c[value] == 0 {
			delete(c, value)
		}
	}
}

// Enter adds a reader, by the digest of its view. The caller has it leave.
func (d *Diffs) Enter(view uint64) *Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.views.add(1, view)
	return &Member{diffs: d, view: view}
}

// Reads says which top-level fields the reader's next steps need.
func (m *Member) Reads(fields []int) {
	m.diffs.mu.Lock()
	defer m.diffs.mu.Unlock()
	m.diffs.fields.add(-1, m.fields...)
	m.diffs.fields.add(1, fields...)
	m.fields = fields
}

// Leave ends the member, whose iterators are closed. It may be called again.
func (m *Member) Leave() {
	d := m.diffs
	if d == nil {
		return
	}
	m.Reads(nil)
	m.diffs = nil
	d.mu.Lock()
	defer d.mu.Unlock()
	d.views.add(-1, m.view)
	for _, e := range slices.Clone(d.lingering) {
		if !e.isShared() {
			d.stop(e)
		}
	}
}

// beside returns the fields that a new execution should decode for those of other views, or nil if none is likely to come.
// Readers at the head get a commit together, so the first of them cannot wait to see the others.
func (m *Member) beside(key Key, atHead bool) []int {
	d := m.diffs
	others := d.steps[key.lists]
	if len(d.byKey[key]) > 0 {
		others--
	}
	if m.Solitary || len(d.views) < 2 || others == 0 && !atHead {
		return nil
	}
	return slices.Collect(maps.Keys(d.fields))
}
