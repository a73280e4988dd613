package watcher

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/table"
)

const (
	requestTimeout = time.Minute
	defaultGrace   = 5 * time.Second
)

// Options configures a [Watcher]. The zero value means the defaults.
type Options struct {
	// RequestsPerSecond caps the polls of all tables together; a shared listing counts once. Zero is no cap.
	RequestsPerSecond float64
	// Grace is how long an error about a known table must last to be reported: five seconds by default.
	Grace  time.Duration
	Logger *slog.Logger
}

// Watcher runs the polls of many tables under one cap.
type Watcher struct {
	options Options
	limiter *rate.Limiter

	mu       sync.Mutex
	watches  map[*Watch]struct{}
	listings map[listingKey]*listing
}

// New returns a watcher. It runs nothing until a table is watched.
func New(options Options) *Watcher {
	options.Grace = cmp.Or(options.Grace, defaultGrace)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	limit := rate.Inf
	if options.RequestsPerSecond > 0 {
		limit = rate.Limit(options.RequestsPerSecond)
	}
	return &Watcher{
		options:  options,
		limiter:  rate.NewLimiter(limit, 1+int(min(options.RequestsPerSecond, 1e6)/10)),
		watches:  map[*Watch]struct{}{},
		listings: map[listingKey]*listing{},
	}
}

// Watch polls a table now, and then about once in each interval, until it is closed.
// Zero is a second, which grows while the table is idle.
func (w *Watcher) Watch(catalog Catalog, name Name, poll time.Duration) *Watch {
	return w.start(catalog, name, poll, nil)
}

// Successor starts another watch of the same table, as after a change of its catalog's
// settings. That one hands out no version older than this one has. Both must be closed.
func (w *Watch) Successor(catalog Catalog, poll time.Duration) *Watch {
	w.mu.Lock()
	floor := cmp.Or(w.latest, w.floor)
	w.mu.Unlock()
	return w.watcher.start(catalog, w.name, poll, floor)
}

func (w *Watcher) start(catalog Catalog, name Name, poll time.Duration, floor *table.Table) *Watch {
	ctx, stop := context.WithCancel(context.Background())
	watch := &Watch{
		watcher: w, catalog: catalog, name: name, every: max(poll, 0), activeAt: time.Now(), stop: stop, floor: floor,
		nudges: make(chan struct{}, 1), done: make(chan struct{}), changed: make(chan struct{}),
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watches[watch] = struct{}{}
	if lister, ok := catalog.(Lister); ok {
		watch.listing = w.join(lister, watch)
	}
	go watch.run(ctx)
	return watch
}

// Close closes every watch, and none of their catalogs.
func (w *Watcher) Close() {
	for _, watch := range w.matching(func(*Watch) bool { return true }) {
		watch.Close()
	}
}

func (w *Watcher) matching(wanted func(*Watch) bool) []*Watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	var found []*Watch
	for watch := range w.watches {
		if wanted(watch) {
			found = append(found, watch)
		}
	}
	return found
}

// request runs one call to a catalog, under the cap and the deadline. A panic is that call's error.
func request[T any](ctx context.Context, w *Watcher, call func(context.Context) (T, error)) (result T, err error) {
	defer panics.Recover(&err)
	if err := w.limiter.Wait(ctx); err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result, err = call(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = timeoutError(err)
	}
	return result, err
}
