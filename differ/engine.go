package differ

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/budget"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/version"
	"github.com/feedd/feedd/table"
)

// DefaultMemory is the budget of an engine whose [Options] give none.
const DefaultMemory = 256 << 20

const defaultCacheBytes, defaultSpillBytes = 8 << 30, 64 << 30

// maxSortBytes leaves room for all the large comparisons that a large budget admits.
const maxSortBytes = 48 << 20

// The shares of the budget, in sixteenths.
const (
	// workShare is for decoding and sorting. It is the only one that is waited for.
	workShare = 6
	// keptShare is for what diffs keep from one pass to the next. The rest goes to the spill file.
	keptShare                 = 2
	cacheShare, manifestShare = 5, 3
	// readerShare is for [Engine.Hold]. It has no sixteenths of its own: what it holds counts as outside, and shrinks the others.
	readerShare = 4
)

// cacheFormat changes with what the cache file holds: the hashes of keys, the encoding of rows, or the values that a file is read as.
const cacheFormat = "2 "

// Options configures an [Engine]. Zero values mean defaults. None of them changes what a diff yields.
type Options struct {
	// Memory is the budget of all diffs and caches together. What does not fit goes to disk.
	Memory int64
	// Threads is how many files or segments of files a diff decodes at once. The default is one for each core.
	Threads int
	// Dir holds the spill file and the cache file. The default is the system's temporary folder.
	Dir string
	// CacheBytes and SpillBytes bound those two files. The defaults are 8 GiB and 64 GiB.
	CacheBytes, SpillBytes int64
	// Following says that tables are followed from commit to commit. Diffs then hash all rows
	// that they read, which spares reading those again to check their compaction.
	Following bool
	// KeepCache leaves the cache file in Dir for the next engine. No two engines may use that folder at once.
	KeepCache bool
	// OneReader says that the process has one reader, whose few batches need no bound and so are never spilled.
	OneReader bool
}

// Engine runs diffs within one budget of memory, and with shared caches. One serves a whole
// process, and is safe for concurrent use.
type Engine struct {
	memory    int64
	threads   int
	manifests *table.Manifests
	shared    *files.Shared
	// held counts what [Engine.Hold] has lent.
	held      *budget.Budget
	oneReader bool
	// large admits the comparisons that are large. They never wait for a consumer while they hold it.
	large *semaphore.Weighted
	// smallRows is a constant but in tests.
	smallRows int64

	warmer warmer
}

// New returns an engine. Unless it keeps its cache, it makes no file until it needs one.
func New(options Options) (*Engine, error) {
	if min(options.Memory, int64(options.Threads), options.CacheBytes, options.SpillBytes) < 0 {
		return nil, change.Errorf(change.InvalidArgument, "memory, threads, cache size and spill size cannot be negative: leave one out for its default")
	}
	memory, dir := cmp.Or(options.Memory, DefaultMemory), cmp.Or(options.Dir, os.TempDir())
	sixteenth, cacheBytes := memory/16, cmp.Or(options.CacheBytes, defaultCacheBytes)
	var cached *cache.Cache
	if options.KeepCache {
		cached = cache.Open(cacheShare*sixteenth, filepath.Join(dir, "cache"), cacheBytes, cacheFormat+version.String())
	} else {
		cached = cache.New(cacheShare*sixteenth, spool.NewDisk(dir, cacheBytes))
	}
	e := &Engine{
		memory:    memory,
		threads:   cmp.Or(options.Threads, runtime.GOMAXPROCS(0)),
		manifests: table.NewManifests(manifestShare * sixteenth),
		large:     semaphore.NewWeighted(max(memory/largeMemory, 1)),
		smallRows: smallRows,
		held:      budget.New(readerShare * sixteenth),
		oneReader: options.OneReader,
		shared: &files.Shared{
			Following: options.Following,
			Cache:     cached,
			Hasher:    fingerprint.NewHasher(cached.Secret),
			Work:      budget.NewPool(workShare * sixteenth),
			Spill:     spool.Space{Memory: budget.New(keptShare * sixteenth), Disk: spool.NewDisk(dir, cmp.Or(options.SpillBytes, defaultSpillBytes))},
			// This leaves other diffs most of the work share.
			SortBytes: min(workShare*sixteenth/4, maxSortBytes),
		},
	}
	e.shared.Spilled = files.NewSpilledSegments(e.shared.Spill.Disk)
	e.warmer.ctx, e.warmer.cancel = context.WithCancel(context.Background())
	return e, nil
}

// Close stops the work in the background and removes the engine's files, but for a cache that it keeps. All diffs must have ended.
func (e *Engine) Close() error {
	e.warmer.stop()
	e.shared.Spilled.Close()
	return errors.Join(e.shared.Cache.Close(), e.shared.Spill.Disk.Close())
}

// Manifests returns the engine's cached reader of manifests.
func (e *Engine) Manifests() *table.Manifests { return e.manifests }

// Memory returns the whole budget.
func (e *Engine) Memory() int64 { return e.memory }

// OneReader returns the option of that name.
func (e *Engine) OneReader() bool { return e.oneReader }

// Hold borrows memory for rows on their way to a reader, if it is free. It never waits, and may be kept for any length of time.
func (e *Engine) Hold(bytes int64) (release func(), ok bool) {
	if !e.held.TryReserve(bytes) {
		return nil, false
	}
	return sync.OnceFunc(func() { e.held.Release(bytes) }), true
}

// Crowded reports whether more than half of what [Engine.Hold] can lend is taken.
func (e *Engine) Crowded() bool { return e.held.Used() > e.memory/16*readerShare/2 }

// Used returns how much the diffs and caches have taken of the budget.
func (e *Engine) Used() int64 {
	return e.shared.Work.Used() + e.shared.Spill.Memory.Used() + e.shared.Cache.Used() + e.manifests.Size()
}

// SetOutside says how much of the budget the rest of the process takes now, such as for the tables' metadata and the readers.
// The shares for work, kept results and the cache shrink in proportion, to a quarter at the least.
func (e *Engine) SetOutside(bytes int64) {
	const shares = workShare + keptShare + cacheShare
	whole := e.memory / 16
	sixteenth := max(whole-max(bytes, 0)/shares, whole/4)
	e.shared.Work.SetLimit(workShare * sixteenth)
	e.shared.Spill.Memory.SetLimit(keptShare * sixteenth)
	e.shared.Cache.SetLimit(cacheShare * sixteenth)
}
