package table

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/storage"
)

// maxCandidates is how many metadata files are read to choose among those of one folder.
const maxCandidates = 8

// listedFile is a metadata file in a listing.
type listedFile struct {
	storage.Info
	versionName
}

// versionName is a version's number, and whether it is named as in the Hadoop layout or as by a catalog.
type versionName struct {
	version int64
	hadoop  bool
}

// fileStamp tells a file from another that took its name.
type fileStamp struct {
	name           string
	size, modified int64
}

// header is what tells apart the metadata files of one folder. It is zero for a file that does not parse.
type header struct {
	table   [16]byte
	updated int64
}

// metadataFiles returns those of a listing, the last modified first.
func metadataFiles(children []storage.Info) (files []listedFile) {
	for _, child := range children {
		if !child.Dir && IsMetadataFile(child.Name) && !strings.HasPrefix(child.Name, ".") {
			files = append(files, listedFile{child, versionName{versionOf(child.Name), isHadoopFile(child.Name)}})
		}
	}
	// Among numbered files, one without a number is an unfinished commit.
	if slices.ContainsFunc(files, func(file listedFile) bool { return file.version >= 0 }) {
		files = slices.DeleteFunc(files, func(file listedFile) bool { return file.version < 0 })
	}
	slices.SortFunc(files, func(a, b listedFile) int {
		return cmp.Or(b.Modified.Compare(a.Modified), cmp.Compare(b.version, a.version), strings.Compare(b.Name, a.Name))
	})
	return files
}

func countVersions(files []listedFile) map[versionName]int {
	counts := map[versionName]int{}
	for _, file := range files {
		counts[file.versionName]++
	}
	return counts
}

// candidates returns the files that may be the newest, the highest version first. A folder can hold several
// runs of versions, as when a table is made anew beside an old one, and the longest need not be the current one.
func candidates(files []listedFile, hint string) []listedFile {
	if len(files) == 0 {
		return nil
	}
	counts, highest := countVersions(files), slices.MaxFunc(files, func(a, b listedFile) int { return cmp.Compare(a.version, b.version) }).version
	var top, others []listedFile
	for i, file := range files {
		switch endsRun := counts[file.versionName] > counts[versionName{file.version + 1, file.hadoop}]; {
		case file.version == highest:
			top = append(top, file)
		case i == 0 || endsRun && file.version < firstClockVersion:
			others = append(others, file)
		}
	}
	if at := slices.IndexFunc(top, func(file listedFile) bool { return file.Name == hint || strings.HasPrefix(file.Name, hint+".") }); at >= 0 {
		top = top[at : at+1]
	}
	others = others[:min(len(others), maxCandidates)]
	slices.SortStableFunc(others, func(a, b listedFile) int { return cmp.Compare(b.version, a.version) })
	return slices.Concat(top[:min(len(top), maxCandidates)], others)
}

// list returns the highest version of the table that was written last. Copying
// a table changes its files' times, so it goes by the time inside them.
func (l locator) list(ctx context.Context, dir, hint string) (string, error) {
	children, err := l.store.List(ctx, relocateGiven(dir, l.rules))
	if err != nil {
		return "", err
	}
	files := candidates(metadataFiles(children), hint)
	if len(files) == 0 {
		return "", nil
	}
	best := 0
	if len(files) > 1 {
		headers, err := l.readHeaders(ctx, dir, files)
		if err != nil {
			return "", err
		}
		for i, file := range files {
			if supersedes(file, files[best], headers[i], headers[best]) {
				best = i
			}
		}
	}
	l.listed(dir, len(children))
	return storage.Join(dir, files[best].Name), nil
}

// supersedes reports whether a file is newer than another of at least its version.
func supersedes(file, other listedFile, own, others header) bool {
	switch {
	case file.versionName == other.versionName:
		return own.updated > others.updated
	case others == header{}:
		return false // a damaged file is to be reported, not passed over
	case own == others:
		return file.hadoop && !other.hadoop // a catalog's file that was also published in the Hadoop layout
	default:
		return (own.table != others.table || file.hadoop != other.hadoop) && own.updated > others.updated
	}
}

func (l locator) readHeaders(ctx context.Context, dir string, files []listedFile) ([]header, error) {
	l.mu.Lock()
	earlier := l.headers
	l.mu.Unlock()
	headers, kept := make([]header, len(files)), map[fileStamp]header{}
	for i, file := range files {
		stamp := fileStamp{file.Name, file.Size, file.Modified.UnixNano()}
		found, known := earlier[stamp]
		if !known {
			metadata, err := l.store.ReadAll(ctx, relocateGiven(storage.Join(dir, file.Name), l.rules), maxMetadataBytes)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, readError("metadata file", err)
			}
			if t, err := parseMetadata(metadata, nil); err == nil {
				found = header{t.uuid, t.updatedAt.UnixMilli()}
			}
		}
		headers[i], kept[stamp] = found, found
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.headers = kept
	return headers, nil
}
