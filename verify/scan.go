package verify

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/puffin"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// scanner reads whole snapshots.
type scanner struct {
	manifests        *table.Manifests
	maxKeys, threads int
	scanned          func(rows int64)
	// last holds the data files of the last scan. A file never changes, so read alike and with the same rows deleted, it has the same sum.
	last map[reading]*dataFile
}

// reading is all that decides the values of a data file's rows.
type reading struct {
	table                *table.Table
	schema               *change.Schema
	path                 string
	scope                scope
	sequence, firstRowID int64
}

// scan is the reading of one snapshot.
type scan struct {
	*scanner
	snapshot *table.Snapshot
	data     []*dataFile
	// byPath has several files for a path that was added more than once.
	byPath map[string][]*dataFile
}

// dataFile is a live data file, and its positions that deletes remove.
type dataFile struct {
	*table.File
	dead      *roaring64.Bitmap
	hasVector bool
	live      sum
}

// scan returns the sum of a snapshot's live rows. If there is a bag, it also adds each row to that, sign times.
func (s *scanner) scan(ctx context.Context, snapshot *table.Snapshot, schema *change.Schema, into bag, sign int64) (total sum, _ error) {
	files, err := s.liveFiles(ctx, snapshot)
	if err != nil {
		return total, err
	}
	current := &scan{scanner: s, snapshot: snapshot, byPath: map[string][]*dataFile{}}
	for _, file := range files[table.Data] {
		data := &dataFile{File: file, dead: roaring64.New()}
		current.data, current.byPath[file.Path] = append(current.data, data), append(current.byPath[file.Path], data)
	}
	if err := current.applyPositions(ctx, files[table.PositionDeletes]); err != nil {
		return total, err
	}
	if err := current.applyEquality(ctx, files[table.EqualityDeletes]); err != nil {
		return total, err
	}
	readingOf := func(file *dataFile) reading {
		return reading{snapshot.Table, schema, file.Path, scopeOf(file.File), file.Sequence, file.FirstRowID}
	}
	err = current.eachDataFile(ctx, func(ctx context.Context, file *dataFile) error {
		if known := s.last[readingOf(file)]; into == nil && known != nil && known.dead.Equals(file.dead) {
			file.live = known.live
			return nil
		}
		return current.addRows(ctx, file, schema, into, sign)
	})
	if err != nil {
		return total, err
	}
	s.last = make(map[reading]*dataFile, len(current.data))
	for _, file := range current.data {
		s.last[readingOf(file)] = file
		total.add(file.live)
	}
	return total, nil
}

func (s *scan) addRows(ctx context.Context, file *dataFile, schema *change.Schema, into bag, sign int64) error {
	speller := newSpeller(schema.Fields)
	var live sum
	defer func() { file.live = live }()
	return s.eachRow(ctx, file.File, schema, func(columns []arrow.Array, row int, position uint64) error {
		if file.dead.Contains(position) {
			return nil
		}
		text, err := speller.row(columns, row)
		if live.add(sumOf(text)); into != nil {
			into.add(text, sign)
		}
		return err
	})
}

func (s *scanner) liveFiles(ctx context.Context, snapshot *table.Snapshot) (map[table.Content][]*table.File, error) {
	list, err := s.manifests.List(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	byContent := map[table.Content][]*table.File{}
	for _, manifest := range list {
		files, err := s.manifests.Files(ctx, snapshot, manifest)
		if err != nil {
			return nil, err
		}
		for i := range files {
			byContent[files[i].Content] = append(byContent[files[i].Content], &files[i])
		}
	}
	return byContent, nil
}

func (s *scan) eachDataFile(ctx context.Context, visit func(context.Context, *dataFile) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.threads)
	for _, file := range s.data {
		group.Go(func() error { return visit(ctx, file) })
	}
	return group.Wait()
}

// eachRow reads a whole file.
func (s *scan) eachRow(ctx context.Context, file *table.File, schema *change.Schema,
	visit func(columns []arrow.Array, row int, position uint64) error,
) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	reader, err := datafile.Open(ctx, s.snapshot.Table, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	var position uint64
	for batch, err := range reader.Read(ctx, datafile.Scan{Schema: schema}) {
		if err != nil {
			return err
		}
		for row := range int(batch.NumRows()) {
			if err := visit(batch.Columns(), row, position); err != nil {
				return s.inFile(file, err)
			}
			position++
		}
		if s.scanned != nil {
			s.scanned(batch.NumRows())
		}
	}
	return nil
}

func (s *scan) inFile(file *table.File, err error) error {
	return fmt.Errorf("file %q: %w", s.snapshot.Table.Resolve(file.Path), err)
}

// applyPositions reads the vectors first, since a data file that has one ignores position delete files.
func (s *scan) applyPositions(ctx context.Context, files []*table.File) error {
	for _, file := range files {
		for _, data := range s.byPath[file.Target()] {
			if err := file.CheckTarget(data.File); err != nil && data.Sequence <= file.Sequence {
				return err
			}
		}
		if file.IsVector() {
			if err := s.applyVector(ctx, file); err != nil {
				return err
			}
		}
	}
	schema := &change.Schema{Fields: []change.Field{datafile.FilePath, datafile.Pos}}
	for _, file := range files {
		if file.IsVector() {
			continue
		}
		err := s.eachRow(ctx, file, schema, func(columns []arrow.Array, row int, _ uint64) error {
			for _, data := range s.byPath[columns[0].(*array.String).Value(row)] {
				if !data.hasVector && positionsApply(file, data.File) {
					data.dead.Add(uint64(columns[1].(*array.Int64).Value(row)))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func positionsApply(deletes, data *table.File) bool {
	return data.Sequence <= deletes.Sequence && scopeOf(data) == scopeOf(deletes) &&
		(deletes.ReferencedFile == "" || deletes.ReferencedFile == data.Path)
}

func (s *scan) applyVector(ctx context.Context, file *table.File) error {
	stored, err := s.snapshot.Table.Store().Open(ctx, file.Path, file.Size)
	if err != nil {
		return err
	}
	defer stored.Close()
	positions, err := puffin.ReadVector(ctx, stored, file.Offset, file.Length)
	if err != nil {
		return s.inFile(file, err)
	}
	for _, data := range s.byPath[file.ReferencedFile] {
		if positionsApply(file, data.File) {
			data.hasVector = true
			data.dead.Or(positions)
		}
	}
	return nil
}
