package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// IsGuess reports whether this version is merely the newest in the folder of a catalog's table. Its commit may have failed.
func (t *Table) IsGuess() bool {
	_, is := t.history.(guessedHistory)
	return is
}

// guessedHistory also has the snapshots of failed commits, whose metadata files lie
// beside the table's own. A reader that was given one is then rolled back from it.
type guessedHistory struct{ metadataHistory }

func (h guessedHistory) Snapshot(ctx context.Context, ref change.SnapshotRef) (*Snapshot, error) {
	t := h.table
	if found := t.find(ref); found != nil || !ref.Valid {
		return found, nil
	}
	failed, err := t.failedCommits(ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range failed {
		metadata, err := t.store.base.ReadAll(ctx, path, maxMetadataBytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, readError("metadata file", err)
		}
		if other, err := parseMetadata(metadata, t); err == nil && other.uuid == t.uuid && other.find(ref) != nil {
			other.metadataLocation, other.store, other.history = path, t.store, metadataHistory{other}
			return ifReadable(ctx, other.find(ref))
		}
	}
	return nil, nil
}

func (h guessedHistory) Parent(ctx context.Context, child *Snapshot) (*Snapshot, error) {
	if parent := h.table.find(child.Parent); parent != nil || h.table.find(child.Ref) != nil {
		return parent, nil
	}
	return ifReadable(ctx, child.Table.find(child.Parent))
}

// failedCommits returns the latest metadata files that share their version with another, and are not in the table's log.
func (t *Table) failedCommits(ctx context.Context) (paths []string, err error) {
	dir, own := splitPath(t.store.origin)
	children, err := t.store.base.List(ctx, dir)
	files := metadataFiles(children)
	counts := countVersions(files)
	for _, file := range files {
		isLogged := func(logged string) bool { _, name := splitPath(logged); return name == file.Name }
		if len(paths) < maxCandidates && counts[file.versionName] > 1 && file.Name != own && !slices.ContainsFunc(t.metadataLog, isLogged) {
			paths = append(paths, storage.Join(dir, file.Name))
		}
	}
	return paths, err
}

// ifReadable returns nil for a snapshot that has expired, or whose writer has cleaned up after it.
func ifReadable(ctx context.Context, snapshot *Snapshot) (*Snapshot, error) {
	if snapshot == nil || snapshot.manifestList == "" {
		return snapshot, nil
	}
	_, err := snapshot.Table.store.Stat(ctx, snapshot.manifestList)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return snapshot, err
}
