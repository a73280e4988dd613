package cache

import (
	"slices"
	"time"

	"github.com/feedd/feedd/differ/internal/spool"
)

// HasRoom reports whether there is memory for n bytes that an entry could do without.
func (c *Cache) HasRoom(n int64) bool { return c.makeRoom(n, 7) }

// HasSpareRoom reports whether n bytes are free for [Cache.PutSpare], with so much left that they are likely to stay.
func (c *Cache) HasSpareRoom(n int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.spare.Len() > 0 && c.spare.oldest().idle() {
		c.evict(c.spare.oldest())
	}
	return c.recent.used+c.spare.used+n <= c.limit/4*3
}

// Borrow takes n bytes of the cache's memory if no entry that is in use needs them. [Cache.Repay] gives them back.
func (c *Cache) Borrow(n int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.evictFor(n, 7) {
		return false
	}
	c.recent.used += n
	c.trim()
	return true
}

// Repay undoes [Cache.Borrow].
func (c *Cache) Repay(n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent.used -= n
}

// Used returns how much memory the cache takes.
func (c *Cache) Used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.recent.used + c.spare.used
}

// SetLimit changes how much memory the cache may take.
func (c *Cache) SetLimit(memory int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = memory
	c.trim()
}

// HasRoomFor reports whether there is room for a store of so many bytes and rows that the cache could do without.
// It leaves a quarter of the disk to key indexes, which save more.
func (c *Cache) HasRoomFor(bytes, rows int64) bool {
	for c.disk.Used()+bytes > c.disk.Limit()/4*3 {
		if !c.disk.Reclaim() {
			return false
		}
	}
	return c.HasRoom(rows / 2)
}

// Space returns where to put a blob of about so many bytes. Writing there
// fails with [spool.ErrDisk] if the disk is full of entries that are in use.
func (c *Cache) Space(bytes int64) spool.Space {
	if bytes <= smallBlob && c.makeRoom(bytes, 4) {
		return spool.Space{Memory: c.heap, Disk: c.disk}
	}
	c.dropRetired()
	return spool.Space{Disk: c.disk}
}

// Retire makes the entries of a file that has left its table the first to go. They stay
// for readers that are further behind, while there is room and for retiredFor at least.
func (c *Cache) Retire(file File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range slices.Clone(c.files[file]) {
		if e.in == &c.spare {
			c.evict(e)
		} else if e.element != nil {
			e.retired, e.usedAt = true, time.Now()
			c.recent.MoveToBack(e.element)
		}
	}
}

// dropRetired lets new blobs overwrite old ones. Otherwise each compaction would grow the file
// by a table's size, and the system would hold all of that in memory until it had written it out.
func (c *Cache) dropRetired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.droppedAt) < retiredFor/10 {
		return
	}
	c.droppedAt = time.Now()
	for element := c.recent.Back(); element != nil && element.Value.(*entry).retired; {
		e := element.Value.(*entry)
		if element = element.Prev(); time.Since(e.usedAt) > retiredFor {
			c.evict(e)
		}
	}
}

// makeRoom reports whether n more bytes leave the cache within so many eighths of its limit.
func (c *Cache) makeRoom(n, eighths int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evictFor(n, eighths)
}

func (c *Cache) evictFor(n, eighths int64) bool {
	limit := c.limit / 8 * eighths
	for c.recent.used+n > limit && c.recent.Len() > 0 {
		// A large table's entries may be idle between its commits, and are worth more than a small blob.
		oldest := c.recent.oldest()
		if !oldest.retired && (!oldest.idle() || limit <= c.limit/2) {
			break
		}
		c.evict(oldest)
	}
	return c.recent.used+n <= limit
}

func (e *entry) idle() bool { return e.retired || time.Since(e.usedAt) > idleAfter }

func (c *Cache) evictIdle(wanted func(Value) bool) bool {
	for element := c.recent.Back(); element != nil; element = element.Prev() {
		e := element.Value.(*entry)
		if !e.idle() {
			break
		}
		if wanted(e.value) {
			c.evict(e)
			return true
		}
	}
	return false
}
