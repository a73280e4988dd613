package feed

import (
	"context"

	"github.com/feedd/feedd/table"
)

// Touched is what a commit did to the table's files, by their manifests and not by the writer's summary.
type Touched struct {
	AddedData      FileCount `json:"added_data"`
	RemovedData    FileCount `json:"removed_data"`
	AddedDeletes   FileCount `json:"added_deletes"`
	RemovedDeletes FileCount `json:"removed_deletes"`
}

// FileCount sums up some files.
type FileCount struct {
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

type fileID struct {
	path             string
	sequence, offset int64
}

// Touched compares a commit's files with its parent's. If the parent has expired, all count as added.
func (f *Feed) Touched(ctx context.Context, commit Commit) (Touched, error) {
	return query(ctx, f, "", func(on branch) (touched Touched, _ error) {
		parent, err := on.Version.History().Parent(ctx, commit.snapshot)
		if err != nil {
			return touched, err
		}
		added, err := ownFiles(ctx, f.engine.Manifests(), commit.snapshot, parent)
		if err != nil {
			return touched, err
		}
		removed, err := ownFiles(ctx, f.engine.Manifests(), parent, commit.snapshot)
		touched.AddedData, touched.AddedDeletes = countFiles(added, removed)
		touched.RemovedData, touched.RemovedDeletes = countFiles(removed, added)
		return touched, err
	})
}

// ownFiles returns the files in the manifests that one snapshot has and the other lacks.
func ownFiles(ctx context.Context, manifests *table.Manifests, one, other *table.Snapshot) (map[fileID]*table.File, error) {
	own, err := manifests.List(ctx, one)
	if err != nil {
		return nil, err
	}
	others, err := manifests.List(ctx, other)
	if err != nil {
		return nil, err
	}
	shared := make(map[string]bool, len(others))
	for _, manifest := range others {
		shared[manifest.Path] = true
	}
	found := map[fileID]*table.File{}
	for _, manifest := range own {
		if shared[manifest.Path] {
			continue
		}
		files, err := manifests.Files(ctx, one, manifest)
		if err != nil {
			return nil, err
		}
		for i := range files {
			found[fileID{files[i].Path, files[i].Sequence, files[i].Offset}] = &files[i]
		}
	}
	return found, nil
}

func countFiles(files, except map[fileID]*table.File) (data, deletes FileCount) {
	for id, file := range files {
		if except[id] != nil {
			continue
		}
		count := &deletes
		if file.Content == table.Data {
			count = &data
		}
		count.Files, count.Rows, count.Bytes = count.Files+1, count.Rows+file.Rows, count.Bytes+file.Size
	}
	return data, deletes
}
