package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"os"
	"sync"
	"time"

	"github.com/feedd/feedd/differ/internal/spool"
)

// saveDelay lets the entries of one step share a write of the inventory.
const saveDelay = time.Second

// Durable is a value that can be made again from its blob.
type Durable interface {
	Value
	Location() spool.Location
}

// unverified is the blob of an earlier process's entry that has not been used yet.
type unverified struct{ *spool.Blob }

// inventory keeps a list of the durable entries in a file beside their disk. The list may
// be behind the disk, or ahead of it after a crash: a blob's checksum shows either.
type inventory struct {
	cache         *Cache
	path, version string

	// timer is set while a write is due. It and closed are guarded by the cache's lock.
	timer  *time.Timer
	closed bool
	// writing is held during a write, and done waits for the one that is due.
	writing sync.Mutex
	done    sync.WaitGroup
}

// listing is the content of an inventory's file. Each entry has the same place in the three slices.
type listing struct {
	Version   string
	Secret    [32]byte
	Files     []File
	Facets    []Facet
	Locations []spool.Location
}

// Open returns a cache whose durable entries outlast the process, in files at a path that nothing else uses.
// It starts empty if they are missing, damaged or of another version.
func Open(memory int64, path string, diskBytes int64, version string) *Cache {
	k := &inventory{path: path + ".catalog", version: version}
	found, ok := k.read()
	disk, blobs := spool.OpenDisk(path, diskBytes, found.Locations)
	c := New(memory, disk)
	if ok {
		c.Secret = found.Secret
	}
	for i, blob := range blobs {
		if blob != nil {
			e := c.newEntry(found.Files[i], found.Facets[i])
			e.durable = true
			c.install(e, unverified{blob}, &c.recent)
		}
	}
	k.cache, c.inventory = c, k
	return c
}

// LoadDurable is [Load] for a value that outlasts the process if it is on a durable disk. Restore makes it again from its blob.
func LoadDurable[V Durable](ctx context.Context, c *Cache, file File, facet Facet, build func() (V, error), restore func(*spool.Blob) (V, error),
) (value V, release func(), err error) {
	return load(ctx, c, file, facet, true, func(left *spool.Blob) (V, error) {
		if left == nil {
			return build()
		}
		if left.Verify() == nil {
			if restored, err := restore(left); err == nil {
				return restored, nil
			}
		}
		left.Close()
		return build()
	})
}

// Offer stores a value for [LoadDurable], or closes it if the entry is there or on its way. It never waits.
func (c *Cache) Offer(file File, facet Facet, value Durable) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.find(file, facet) != nil {
		value.Close()
		return
	}
	e := c.newEntry(file, facet)
	e.ready, e.durable = make(chan struct{}), true
	close(e.ready)
	c.install(e, value, &c.recent)
}

func (k *inventory) read() (found listing, ok bool) {
	content, _ := os.ReadFile(k.path)
	if len(content) < sha256.Size {
		return listing{}, false
	}
	sum, body := [sha256.Size]byte(content), content[sha256.Size:]
	if sum != sha256.Sum256(body) || gob.NewDecoder(bytes.NewReader(body)).Decode(&found) != nil || found.Version != k.version {
		return listing{}, false
	}
	return found, true
}

// saveSoon is called with the cache's lock held. A nil inventory does nothing.
func (k *inventory) saveSoon() {
	if k != nil && k.timer == nil && !k.closed {
		k.done.Add(1)
		k.timer = time.AfterFunc(saveDelay, k.save)
	}
}

// save reports no failure, which only leaves the next process a colder cache.
func (k *inventory) save() {
	defer k.done.Done()
	k.writing.Lock()
	defer k.writing.Unlock()
	var body bytes.Buffer
	if gob.NewEncoder(&body).Encode(k.list()) != nil {
		return
	}
	sum, draft := sha256.Sum256(body.Bytes()), k.path+".new"
	if os.WriteFile(draft, append(sum[:], body.Bytes()...), 0o600) == nil {
		_ = os.Rename(draft, k.path)
	}
}

// list returns the durable entries, the least recently used first.
func (k *inventory) list() listing {
	c := k.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	k.timer = nil
	all := listing{Version: k.version, Secret: c.Secret}
	for element := c.recent.Back(); element != nil; element = element.Prev() {
		if e := element.Value.(*entry); e.durable && !e.retired && e.value.OnDisk() {
			all.Files, all.Facets = append(all.Files, e.file), append(all.Facets, e.facet)
			all.Locations = append(all.Locations, e.value.(Durable).Location())
		}
	}
	return all
}

// close writes the inventory a last time.
func (k *inventory) close() {
	if k == nil {
		return
	}
	k.cache.mu.Lock()
	if k.saveSoon(); k.timer != nil && k.timer.Stop() {
		k.timer.Reset(0)
	}
	k.closed = true
	k.cache.mu.Unlock()
	k.done.Wait()
}
