package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
)

// Manifests reads manifest lists and manifests, and caches them decoded. One serves a whole process.
// Callers that ask for the same file at once share one read.
type Manifests struct {
	cache, scopes *cache
	records       recordReader
}

// NewManifests returns a reader whose cache holds about maxBytes.
func NewManifests(maxBytes int64) *Manifests {
	return &Manifests{cache: newCache(maxBytes - maxBytes/4), scopes: newCache(maxBytes / 4)}
}

// Size returns about how much memory the cache takes.
func (m *Manifests) Size() int64 { return m.cache.size() + m.scopes.size() }

// List returns a snapshot's manifests, and none for nil. The slice is shared: do not change it.
func (m *Manifests) List(ctx context.Context, snapshot *Snapshot) ([]Manifest, error) {
	if snapshot == nil {
		return nil, nil
	}
	t := snapshot.Table
	key := cacheKey{table: t.uuid, path: t.Resolve(snapshot.manifestList), spec: listSpec}
	load := m.readList
	if snapshot.manifestList == "" {
		key.path, load = fmt.Sprint(t.Resolve(t.location), "#", snapshot.manifests), m.describeManifests
	}
	list, err := m.cache.get(ctx, key, func() (sized, error) { return load(ctx, snapshot) })
	if err != nil {
		return nil, err
	}
	if !snapshot.withoutAdditionsOf.Valid {
		return list.(manifestList), nil
	}
	carried := slices.Clone(list.(manifestList))
	for i := range carried {
		carried[i].OnlyExisting = carried[i].AddedBy == snapshot.withoutAdditionsOf.ID
	}
	return carried, nil
}

func (m *Manifests) readList(ctx context.Context, snapshot *Snapshot) (manifestList, error) {
	list, last, err := m.readUncheckedList(ctx, snapshot)
	if err == nil && last.mayBeTruncated() {
		err = m.checkListIsWhole(ctx, snapshot, list)
	}
	return list, err
}

func (m *Manifests) readUncheckedList(ctx context.Context, snapshot *Snapshot) (manifestList, lastBlock, error) {
	content, err := snapshot.Table.store.ReadAll(ctx, snapshot.manifestList, maxManifestBytes)
	if err != nil {
		return nil, lastBlock{}, readError("manifest list of snapshot "+snapshot.Ref.String(), err)
	}
	list, last, err := m.records.decodeList(content)
	if err != nil {
		return nil, last, fileError("manifest list", snapshot.Table.Resolve(snapshot.manifestList), err)
	}
	return list, last, nil
}

func (m *Manifests) describeManifests(ctx context.Context, snapshot *Snapshot) (manifestList, error) {
	t := snapshot.Table
	list := make(manifestList, len(snapshot.manifests))
	for i, path := range snapshot.manifests {
		// Later snapshots name the same manifests, so each is described once.
		key := cacheKey{table: t.uuid, path: t.Resolve(path), spec: headerSpec}
		one, err := m.cache.get(ctx, key, func() (sized, error) {
			content, err := t.store.ReadAll(ctx, path, maxManifestBytes)
			if err != nil {
				return nil, readError("manifest of snapshot "+snapshot.Ref.String(), err)
			}
			manifest, err := describeManifest(path, content)
			if err != nil {
				return nil, fileError("manifest", key.path, err)
			}
			return manifestList{manifest}, nil
		})
		if err != nil {
			return nil, err
		}
		list[i] = one.(manifestList)[0]
	}
	return list, nil
}

// Files returns the live files of one of a snapshot's manifests, in its order, with
// the numbers that they inherit. The slice is shared: do not change it.
func (m *Manifests) Files(ctx context.Context, snapshot *Snapshot, manifest Manifest) ([]File, error) {
	t := snapshot.Table
	key := cacheKey{table: t.uuid, path: t.Resolve(manifest.Path), spec: manifest.SpecID}
	spec, known := t.Spec(manifest.SpecID)
	if !known || spec.ID < 0 {
		return nil, change.Errorf(change.Damaged, "manifest %q has partition spec %d, which metadata file %q does not have",
			key.path, manifest.SpecID, t.metadataLocation)
	}
	decoded, err := m.cache.get(ctx, key, func() (sized, error) {
		content, err := t.store.ReadAll(ctx, manifest.Path, maxManifestBytes)
		if err != nil {
			return nil, readError("manifest of snapshot "+snapshot.Ref.String(), err)
		}
		decoded, err := m.records.decodeManifest(content, manifest, spec)
		if err != nil {
			return nil, fileError("manifest", key.path, err)
		}
		return decoded, nil
	})
	if err != nil {
		return nil, err
	}
	all := decoded.(*entries)
	files := all.under(inheritance{manifest.Sequence, manifest.FirstRowID})
	if manifest.OnlyExisting {
		return all.existing(files), nil
	}
	return files, nil
}
