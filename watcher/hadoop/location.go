package hadoop

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
)

// Location is one table's folder or metadata file, as a catalog that has
// that table under every name. It is a [watcher.Catalog] and a [watcher.Tagger].
type Location struct {
	path   string
	folder *table.Folder
	opener *pointer.Opener

	mu   sync.Mutex
	seen fileState
}

// fileState is how a version's file looked when it was last known to be the same file.
type fileState struct {
	version *table.Table
	file    storage.Info
	at      time.Time
}

// At returns the table at a folder, which is followed, or in a metadata file, which never changes.
func At(path string, options table.Options) *Location {
	return newLocation(path, pointer.NewOpener(options))
}

func newLocation(path string, opener *pointer.Opener) *Location {
	return &Location{path: path, folder: table.NewFolder(path), opener: opener}
}

// Load implements [watcher.Catalog].
func (l *Location) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	loaded, err := l.load(ctx, known)
	if change.ReasonOf(err) == change.NotFound {
		return nil, change.Errorf(change.NotFound, "table %q %w: %w", name, watcher.ErrNoTable, err)
	}
	return loaded, pointer.Named(name, err)
}

func (l *Location) load(ctx context.Context, known *table.Table) (*table.Table, error) {
	options := l.opener.Options(l.path, known)
	switch {
	case known == nil:
		return l.search(ctx, options)
	case known.MetadataLocation() == l.path || table.IsMetadataFile(l.path):
		return known, nil
	}
	newest, err := l.folder.Newest(ctx, known.MetadataLocation(), options)
	if err != nil {
		return nil, err
	}
	if newest != known.MetadataLocation() {
		// A version of another table may be a leftover of one that had the folder before.
		if opened, err := l.open(ctx, newest, options); err != nil || opened.UUID() == known.UUID() {
			return opened, err
		}
		return l.search(ctx, options)
	}
	// The next version's absence proves nothing if the table was dropped, or made anew.
	if same, err := l.stillThere(ctx, known); same || err != nil {
		return known, err
	}
	return l.search(ctx, options)
}

func (l *Location) search(ctx context.Context, options table.Options) (*table.Table, error) {
	newest, err := l.folder.Newest(ctx, "", options)
	if err != nil {
		return nil, err
	}
	return l.open(ctx, newest, options)
}

func (l *Location) open(ctx context.Context, path string, options table.Options) (*table.Table, error) {
	opened, err := l.folder.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if known := options.Previous; known != nil && sameVersion(known, opened) {
		opened = known
	}
	if table.IsMetadataFile(l.path) { // which is never looked at again
		return opened, nil
	}
	file, err := opened.Store().Stat(ctx, opened.MetadataLocation())
	if err == nil {
		l.note(fileState{version: opened, file: file, at: time.Now()})
	}
	return opened, nil
}

func sameVersion(a, b *table.Table) bool {
	return a.MetadataLocation() == b.MetadataLocation() && a.UUID() == b.UUID() && a.UpdatedAt().Equal(b.UpdatedAt())
}

func (l *Location) stillThere(ctx context.Context, known *table.Table) (bool, error) {
	l.mu.Lock()
	seen := l.seen
	l.mu.Unlock()
	if seen.version == nil || !sameVersion(seen.version, known) {
		return false, nil
	}
	if !storage.IsLocal(l.path) && time.Since(seen.at) < table.Recheck {
		return true, nil
	}
	file, err := known.Store().Stat(ctx, known.MetadataLocation())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	same := err == nil && file.Size == seen.file.Size && file.Modified.Equal(seen.file.Modified)
	if same {
		l.note(fileState{version: known, file: file, at: time.Now()})
	}
	return same, err
}

func (l *Location) note(seen fileState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = seen
}

// Namespaces implements [watcher.Catalog]: there are none.
func (l *Location) Namespaces(context.Context, []string) ([][]string, error) { return nil, nil }

// Tables implements [watcher.Catalog]: the table has no name of its own to list.
func (l *Location) Tables(context.Context, []string) ([]watcher.Name, error) { return nil, nil }

// Close implements [watcher.Catalog].
func (l *Location) Close() error { return nil }
