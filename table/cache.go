package table

import (
	"container/list"
	"context"
	"sync"
)

// cacheKey names a decoded file. The path is the relocated one, since copies of a table record the same paths.
type cacheKey struct {
	table [16]byte
	path  string
	// spec is the partition spec by which a manifest's entries were read, or one of the constants below.
	spec int
	// sequence is the number that the entries inherited, for a value that depends on it.
	sequence int64
}

const (
	listSpec = -1 - iota
	headerSpec
)

const cacheItemOverhead = 256

type sized interface{ size() int64 }

// cache keeps the most recently used values up to a size, and loads each once however many ask.
type cache struct {
	mu       sync.Mutex
	items    map[cacheKey]*cacheItem
	recency  list.List // of loaded items, newest first
	bytes    int64
	maxBytes int64
}

type cacheItem struct {
	key   cacheKey
	place *list.Element
	bytes int64
	// loaded is closed once the fields below it are set. With neither set, the loader gave up.
	loaded chan struct{}
	value  sized
	err    error
}

func newCache(maxBytes int64) *cache {
	return &cache{items: map[cacheKey]*cacheItem{}, maxBytes: maxBytes}
}

func (c *cache) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// get runs load, under ctx, unless the value is there or on its way. Failures are not kept.
func (c *cache) get(ctx context.Context, key cacheKey, load func() (sized, error)) (sized, error) {
	for {
		item, isNew := c.claim(key)
		if isNew {
			return c.fill(ctx, item, load)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-item.loaded:
		}
		if item.value != nil || item.err != nil {
			return item.value, item.err
		}
	}
}

func (c *cache) claim(key cacheKey) (item *cacheItem, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if item = c.items[key]; item == nil {
		item = &cacheItem{key: key, loaded: make(chan struct{})}
		c.items[key] = item
		return item, true
	}
	if item.place != nil {
		c.recency.MoveToFront(item.place)
	}
	return item, false
}

func (c *cache) fill(ctx context.Context, item *cacheItem, load func() (sized, error)) (sized, error) {
	defer c.settle(item)
	value, err := load()
	switch {
	case err == nil:
		item.value, item.bytes = value, value.size()+int64(len(item.key.path))+cacheItemOverhead
	case ctx.Err() == nil:
		// One caller's cancellation is not the others' failure: they load again.
		item.err = err
	}
	return value, err
}

func (c *cache) settle(item *cacheItem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(item.loaded)
	if item.value == nil || item.bytes > c.maxBytes {
		delete(c.items, item.key)
		return
	}
	item.place = c.recency.PushFront(item)
	for c.bytes += item.bytes; c.bytes > c.maxBytes; {
		oldest := c.recency.Remove(c.recency.Back()).(*cacheItem)
		delete(c.items, oldest.key)
		c.bytes -= oldest.bytes
	}
}
