package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
)

// An Avro file that is cut off between two blocks is valid Avro, and its missing entries would pass for deleted
// rows. Writers misstate every length and count that could tell, so it takes two signs that agree to refuse a file.

// lastBlock is the size of an Avro file's last block, uncompressed. It is zero in a file without blocks.
type lastBlock struct{ records, bytes int64 }

// mayBeTruncated reports whether a file has no block, or ends with one that its writer closed for being full.
// A whole file seldom does.
func (b lastBlock) mayBeTruncated() bool {
	const goRecords = 100
	if b.records == 0 || b.records == goRecords {
		return true
	}
	// The sizes at which the Avro libraries of Python and Rust, of C and C++, and of Java close a block.
	return slices.ContainsFunc([]int64{16_000, 16 << 10, 64_000}, func(full int64) bool {
		return max(b.bytes-full, full-b.bytes) < 2*b.bytes/b.records
	})
}

// lacksEntries is the second sign for a manifest that is shorter than its list states.
func (m *Manifest) lacksEntries(live int, last lastBlock) bool {
	if m.AddedFiles < 0 || m.ExistingFiles < 0 {
		return last.mayBeTruncated()
	}
	return int64(live) < m.AddedFiles+m.ExistingFiles
}

// liveFiles returns how many files a list's entries count, and whether all of them say.
func (l manifestList) liveFiles() (files int64, known bool) {
	for i := range l {
		if l[i].AddedFiles < 0 || l[i].ExistingFiles < 0 {
			return 0, false
		}
		files += l[i].AddedFiles + l[i].ExistingFiles
	}
	return files, true
}

// statedFiles is what a snapshot's summary says of its data and delete files.
type statedFiles struct{ added, removed, total int64 }

func (s *Snapshot) statedFiles() statedFiles {
	summary := s.Summary()
	sum := func(dataKey, deletesKey string) int64 {
		data, _ := strconv.ParseInt(summary[dataKey], 10, 64)
		deletes, _ := strconv.ParseInt(summary[deletesKey], 10, 64)
		return data + deletes
	}
	return statedFiles{
		added:   sum("added-data-files", "added-delete-files"),
		removed: sum("deleted-data-files", "removed-delete-files"),
		total:   sum("total-data-files", "total-delete-files"),
	}
}

// checkListIsWhole refuses a list with fewer files than its snapshot's summary, unless the parent's list shows the summary to be wrong.
func (m *Manifests) checkListIsWhole(ctx context.Context, snapshot *Snapshot, list manifestList) error {
	damaged := func(cause error) error {
		return fileError("manifest list", snapshot.Table.Resolve(snapshot.manifestList), cause)
	}
	stated := snapshot.statedFiles()
	if len(list) == 0 && stated.added > 0 {
		return damaged(errors.New("it is empty, though its snapshot added files"))
	}
	listed, known := list.liveFiles()
	// A writer that counts no removal may have copied the parent's totals.
	counted := stated.added+stated.removed > 0 || snapshot.Operation == "append" || snapshot.Operation == "replace"
	if !known || !counted || listed >= stated.total {
		return nil
	}
	before, known, err := m.parentsFiles(ctx, snapshot)
	if err != nil || known && before+stated.added-stated.removed != stated.total {
		return err
	}
	return damaged(fmt.Errorf("it is cut short, with %d of its snapshot's %d files", listed, stated.total))
}

func (m *Manifests) parentsFiles(ctx context.Context, snapshot *Snapshot) (files int64, known bool, err error) {
	parent := snapshot.Table.find(snapshot.Parent)
	if parent == nil || parent.manifestList == "" {
		return 0, !snapshot.Parent.Valid, nil
	}
	list, _, err := m.readUncheckedList(ctx, parent)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil // it has just expired
	}
	files, known = list.liveFiles()
	return files, known, err
}
