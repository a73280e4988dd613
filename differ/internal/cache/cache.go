// Package cache keeps what has been worked out about files, within bounds on memory and disk.
//
// Iceberg's files never change, so an entry is never stale, and losing one costs
// only time. What an entry must have pushes out the least recently used. What it
// can do without, and room on disk, push out only idle entries: a table that is
// too large for the cache then keeps a part of itself there, where it would
// otherwise evict each entry just before its next use.
package cache

import (
	"container/list"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/differ/internal/budget"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table"
)

const (
	idleAfter     = time.Minute
	retiredFor    = 5 * time.Second
	entryOverhead = 400
	// smallBlob is the most that a blob may be expected to hold and still be kept in memory.
	smallBlob = 512 << 10
)

// File identifies a file, with all that decides how it is read.
type File struct {
	Path, Partition                          string
	Sequence, Offset, Size, Rows, FirstRowID int64
	SpecID                                   int
	Content                                  table.Content
	// Table is a digest of the table's UUID and name mapping.
	Table [16]byte
}

// Facet tells apart the entries of one file.
type Facet struct {
	Kind string
	// Columns is a digest of the schema in which the file was read.
	Columns [16]byte
	// Number is a segment's first row, or the digest of a list of files.
	Number int
}

// Value is what an entry holds. It is shared, and so never changes.
type Value interface {
	// Memory returns about how much heap the value takes.
	Memory() int64
	OnDisk() bool
	Close()
}

// Heap supplies the methods of a [Value] that is only on the heap, but for Memory.
type Heap struct{}

// OnDisk implements [Value].
func (Heap) OnDisk() bool { return false }

// Close implements [Value].
func (Heap) Close() {}

// Cache is safe for concurrent use.
type Cache struct {
	// Secret is random, and the same for as long as any entry lasts. It is for keying their hashes.
	Secret [32]byte

	disk *spool.Disk
	heap *budget.Budget // unlimited: blobs in memory count as part of their entries
	// inventory is nil unless the cache outlasts the process.
	inventory *inventory

	mu    sync.Mutex
	limit int64
	files map[File][]*entry
	// The spare entries have only the memory that the others leave.
	recent, spare lru
	// droppedAt is when retired entries were last looked through.
	droppedAt time.Time
}

// lru is ready entries, the latest first, and their memory.
type lru struct {
	list.List
	used int64
}

func (l *lru) oldest() *entry { return l.Back().Value.(*entry) }

type entry struct {
	file    File
	facet   Facet
	ready   chan struct{} // closed when the build has ended, well or not
	value   Value
	size    int64
	users   int
	usedAt  time.Time
	retired bool
	// durable says that the value is a [Durable] which the next process can restore.
	durable bool
	in      *lru
	element *list.Element // nil while it is built, and once it is evicted
}

// New returns a cache of so many bytes of memory. It takes over the disk.
func New(memory int64, disk *spool.Disk) *Cache {
	c := &Cache{limit: memory, disk: disk, heap: budget.New(1 << 62), files: map[File][]*entry{}}
	_, _ = rand.Read(c.Secret[:]) // it never fails
	disk.Reclaim = func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.evictIdle(Value.OnDisk)
	}
	return c
}

// Close closes the disk.
func (c *Cache) Close() error {
	c.inventory.close()
	return c.disk.Close()
}

// Load returns an entry's value, which stays open until release is called. If there
// is none it calls build, while others who want the same entry wait.
func Load[V Value](ctx context.Context, c *Cache, file File, facet Facet, build func() (V, error)) (value V, release func(), err error) {
	return load(ctx, c, file, facet, false, func(*spool.Blob) (V, error) { return build() })
}

// load gives build the blob that an earlier process left for the entry, or nil.
func load[V Value](ctx context.Context, c *Cache, file File, facet Facet, durable bool, build func(*spool.Blob) (V, error),
) (value V, release func(), err error) {
	for {
		e, left, mine := c.claim(file, facet, durable)
		if mine {
			return fill(c, e, func() (V, error) { return build(left) })
		}
		select {
		case <-e.ready:
		case <-ctx.Done():
			c.release(e)
			return value, nil, ctx.Err()
		}
		if e.value != nil {
			return e.value.(V), func() { c.release(e) }, nil
		}
		c.release(e) // the builder's failure may have been its own, such as being cancelled
	}
}

func fill[V Value](c *Cache, e *entry, build func() (V, error)) (value V, release func(), err error) {
	var built Value
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if built == nil {
			c.forget(e)
		} else {
			c.install(e, built, &c.recent)
		}
		close(e.ready)
	}()
	if value, err = build(); err != nil {
		return value, nil, err
	}
	built = value
	return value, func() { c.release(e) }, nil
}

// Has reports whether an entry is there or on its way.
func (c *Cache) Has(file File, facet Facet) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(file, facet) != nil
}

// Get returns a value that [Cache.Put] stored, or nil.
func (c *Cache) Get(file File, facet Facet) Value {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.find(file, facet); e != nil {
		c.touch(e)
		return e.value
	}
	return nil
}

// Put stores or replaces a value that needs no closing, under a facet that is never used with [Load].
func (c *Cache) Put(file File, facet Facet, value Value) { c.put(file, facet, value, &c.recent) }

// PutSpare is [Cache.Put] for a value that goes as soon as another needs its memory. See [Cache.HasSpareRoom].
func (c *Cache) PutSpare(file File, facet Facet, value Value) { c.put(file, facet, value, &c.spare) }

func (c *Cache) put(file File, facet Facet, value Value, in *lru) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.find(file, facet); old != nil {
		c.evict(old)
	}
	c.install(c.newEntry(file, facet), value, in)
}

func (c *Cache) newEntry(file File, facet Facet) *entry {
	e := &entry{file: file, facet: facet}
	c.files[file] = append(c.files[file], e)
	return e
}

func (c *Cache) find(file File, facet Facet) *entry {
	for _, e := range c.files[file] {
		if e.facet == facet {
			return e
		}
	}
	return nil
}

func (c *Cache) claim(file File, facet Facet, durable bool) (e *entry, left *spool.Blob, mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.find(file, facet); e != nil {
		if earlier, ok := e.value.(unverified); ok {
			e.users++ // keeps the blob open
			c.evict(e)
			e, left = nil, earlier.Blob
		}
	}
	if mine = e == nil; mine {
		e = c.newEntry(file, facet)
		e.ready, e.durable = make(chan struct{}), durable
	}
	e.users++
	c.touch(e)
	return e, left, mine
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.users--; e.users == 0 && e.element == nil && e.value != nil {
		e.value.Close()
	}
}

func (c *Cache) touch(e *entry) {
	if e.element != nil {
		e.usedAt, e.retired = time.Now(), false
		e.in.MoveToFront(e.element)
	}
}

func (c *Cache) install(e *entry, value Value, in *lru) {
	e.value, e.size, e.usedAt = value, value.Memory()+entryOverhead, time.Now()
	e.in, e.element = in, in.PushFront(e)
	in.used += e.size
	if e.durable && value.OnDisk() {
		c.inventory.saveSoon()
	}
	if e.size > c.limit {
		c.evict(e)
	}
	c.trim()
}

func (c *Cache) trim() {
	for _, from := range []*lru{&c.spare, &c.recent} {
		for from.Len() > 0 && c.recent.used+c.spare.used > c.limit {
			c.evict(from.oldest())
		}
	}
}

func (c *Cache) forget(e *entry) {
	c.files[e.file] = slices.DeleteFunc(c.files[e.file], func(other *entry) bool { return other == e })
	if len(c.files[e.file]) == 0 {
		delete(c.files, e.file)
	}
}

func (c *Cache) evict(e *entry) {
	c.forget(e)
	e.in.Remove(e.element)
	e.in.used -= e.size
	if e.element = nil; e.users == 0 {
		e.value.Close()
	}
}
