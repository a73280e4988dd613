package shard

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// placement is the shards of a row's two images.
type placement struct{ before, after uint8 }

type placementKey struct {
	step    change.Cursor
	index   int64
	rows    int
	routing string
}

// Cache has the latest batches' placements, so that the shards which share a diff hash its keys once. It is safe for concurrent use.
type Cache struct {
	mu     sync.Mutex
	byKey  map[placementKey]func() ([]placement, error)
	latest [256]placementKey
	next   int
}

func (c *Cache) of(key placementKey, place func() ([]placement, error)) ([]placement, error) {
	c.mu.Lock()
	once := c.byKey[key]
	if once == nil {
		if c.byKey == nil {
			c.byKey = map[placementKey]func() ([]placement, error){}
		}
		delete(c.byKey, c.latest[c.next])
		once = sync.OnceValues(place)
		c.byKey[key], c.latest[c.next], c.next = once, key, (c.next+1)%len(c.latest)
	}
	c.mu.Unlock()
	return once()
}

func (f *Filter) place(batch change.Batch) (_ []placement, err error) {
	shards := make([]placement, batch.Len())
	shardOf := func(image arrow.RecordBatch, row int) (shard uint8) {
		if image != nil && err == nil {
			var hash uint64
			hash, err = f.router.Hash(image, row)
			shard = uint8(hash % uint64(f.shard.Of))
		}
		return shard
	}
	for row := range shards {
		before, after := values.Images(batch, row)
		shards[row] = placement{shardOf(before, row), shardOf(after, row)}
	}
	return shards, err
}
