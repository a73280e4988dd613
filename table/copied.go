package table

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/storage"
)

// detectCopy points the table at the folder of its metadata file, if that is a copy of the folder that it records.
func (t *Table) detectCopy(ctx context.Context, previous *Table) error {
	dir, _ := splitPath(t.store.origin)
	root := parentFolder(dir)
	_, _, explicit := applyRules(t.location, t.store.rules)
	if explicit || t.location == "" || t.isInRecordedFolder() {
		return nil
	}
	t.store.copied = Relocation{Old: canonicalPath(t.location), New: strings.TrimRight(root, "/")}
	if previous != nil && previous.store.copied == t.store.copied {
		return nil
	}
	whole, err := t.hasCopiedManifests(ctx, dir)
	if !whole {
		t.store.copied = Relocation{}
	}
	return err
}

func parentFolder(dir string) string {
	if storage.IsLocal(dir) {
		return filepath.Join(storage.LocalPath(dir), "..")
	}
	parent, _ := splitPath(dir)
	return parent
}

// isInRecordedFolder reports whether the metadata file is where the table writes them. That need not be in its location, as Paimon shows.
func (t *Table) isInRecordedFolder() bool {
	folders := []string{storage.Join(t.location, "metadata"), t.properties["write.metadata.path"]}
	if len(t.snapshots) > 0 {
		if list := t.snapshots[len(t.snapshots)-1].manifestList; strings.Contains(list, "/") {
			beside, _ := splitPath(list)
			folders = append(folders, beside)
		}
	}
	dir, _ := splitPath(t.store.origin)
	return slices.ContainsFunc(folders, func(folder string) bool { return folder != "" && sameFolder(dir, folder) })
}

// sameFolder sees through relative paths and links.
func sameFolder(a, b string) bool {
	if same := canonicalPath(a) == canonicalPath(b); same || !storage.IsLocal(a) || !storage.IsLocal(b) || !filepath.IsAbs(storage.LocalPath(b)) {
		return same
	}
	first, errA := os.Stat(storage.LocalPath(a))
	second, errB := os.Stat(storage.LocalPath(b))
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// hasCopiedManifests tells a copy of the table from a copy of its metadata file alone.
func (t *Table) hasCopiedManifests(ctx context.Context, dir string) (bool, error) {
	if len(t.snapshots) == 0 {
		return false, nil
	}
	if list, moved := t.store.relocate(t.snapshots[len(t.snapshots)-1].manifestList); moved {
		if _, err := t.store.base.Stat(ctx, list); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	// A copy that lacks this one file is damaged, which must not send its reader to the original.
	children, err := t.store.base.List(ctx, dir)
	hasManifests := slices.ContainsFunc(children, func(child storage.Info) bool { return strings.HasSuffix(child.Name, ".avro") })
	return hasManifests, err
}
