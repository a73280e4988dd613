package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

const manifestCacheBytes = 1 << 20

// errStaleStart is only a warning: a start may rightly have expired, since a checkpoint wins over it.
var errStaleStart = errors.New("only a reader that has a checkpoint can do without from")

// errNeedsRecord is a warning too, since the server's checkpoints may be elsewhere.
var errNeedsRecord = errors.New("only a server whose checkpoints say what it has withheld can serve it")

// table describes a table that can be served, and names the store of each file that it read.
func (c checker) table(ctx context.Context, source sources.Source) (detail string, stores []string, err error) {
	version, err := source.Catalog.Load(ctx, source.Table, nil)
	if err != nil {
		return "", nil, err
	}
	options, err := source.Settings.Options()
	if err != nil {
		return "", nil, err
	}
	defer func() { err = options.Redact(err) }()
	if err := c.open(ctx, source.Name, version, options, feed.Latest()); errors.Is(err, feed.ErrWithholdInDoubt) {
		return "", nil, fmt.Errorf("%w: %w", errNeedsRecord, err)
	} else if err != nil {
		return "", nil, err
	}
	if source.Settings.Protected() {
		if err := watcher.CheckTags(ctx, source.Catalog, source.Table, version); err != nil {
			return "", nil, err
		}
	}
	head, err := version.History().Head(ctx, options.Branch)
	if err != nil {
		return "", nil, err
	}
	if head == nil {
		return fmt.Sprintf("format version %d, no commit yet", version.FormatVersion()), nil, c.start(ctx, source.Name, version, options)
	}
	if stores, err = sampleFiles(ctx, head); err != nil {
		return "", nil, fmt.Errorf("its metadata can be read, but not its files: %w", err)
	}
	detail = fmt.Sprintf("format version %d, at snapshot %s of %s", version.FormatVersion(), head.Ref, head.Time.UTC().Format(time.RFC3339))
	return detail, stores, c.start(ctx, source.Name, version, options)
}

// open binds the branch, key, columns and filter, and finds the position.
func (c checker) open(ctx context.Context, name string, version *table.Table, options feed.Options, from feed.Position) error {
	options.From = from
	source := feed.New(name, feed.Fixed(version), c.engine, options)
	sources.ConsultServer(source, c.settings)
	reader, err := source.Open(ctx, options)
	if err == nil {
		reader.Close()
	}
	return err
}

// start tries the table's "from".
func (c checker) start(ctx context.Context, name string, version *table.Table, options feed.Options) error {
	if options.From.IsZero() {
		return nil
	}
	err := c.open(ctx, name, version, options, options.From)
	if change.IsLost(err) {
		return fmt.Errorf("%w: %w", errStaleStart, err)
	} else if err != nil {
		return fmt.Errorf("from: %w", err)
	}
	return nil
}

// sampleFiles reads the first byte of one data file and of one delete file, which may lie in other places than the metadata.
func sampleFiles(ctx context.Context, head *table.Snapshot) (stores []string, err error) {
	manifests := table.NewManifests(manifestCacheBytes)
	list, err := manifests.List(ctx, head)
	if err != nil {
		return nil, err
	}
	sampled := map[bool]bool{}
	for _, manifest := range list {
		if sampled[manifest.Deletes] {
			continue
		}
		files, err := manifests.Files(ctx, head, manifest)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			continue
		}
		if err := readFirstByte(ctx, head.Table.Store(), files[0]); err != nil {
			return nil, err
		}
		sampled[manifest.Deletes], stores = true, append(stores, storeOf(head.Table.Resolve(files[0].Path)))
	}
	return stores, nil
}

func readFirstByte(ctx context.Context, store storage.Store, listed table.File) error {
	file, err := store.Open(ctx, listed.Path, listed.Size)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return file.ReadAt(ctx, make([]byte, 1), 0)
}

func storeOf(path string) string {
	if storage.IsLocal(path) {
		return "local files"
	}
	scheme, rest, _ := strings.Cut(path, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket
}

// tables returns the findings about each table, and then one for each store that works.
func (c checker) tables(ctx context.Context, tables []sources.Source) []Finding {
	findings, stores := make([]Finding, len(tables)), make([][]string, len(tables))
	var group errgroup.Group
	group.SetLimit(parallelTables)
	for i, source := range tables {
		group.Go(func() error {
			var stale bool
			findings[i] = Finding{Kind: "table", Name: source.Name}.ended(c.within(ctx, func(ctx context.Context) (detail string, err error) {
				detail, stores[i], err = c.table(ctx, source)
				stale = errors.Is(err, errStaleStart) || errors.Is(err, errNeedsRecord)
				return detail, err
			}))
			if stale {
				findings[i].Status = Warning
			}
			return nil
		})
	}
	_ = group.Wait()
	files := map[string]int{}
	for _, store := range slices.Concat(stores...) {
		files[store]++
	}
	for _, store := range slices.Sorted(maps.Keys(files)) {
		findings = append(findings, Finding{Status: OK, Kind: "store", Name: store, Detail: fmt.Sprintf("data and delete files read: %d", files[store])})
	}
	return findings
}
