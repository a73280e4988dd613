package tablewriter

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/parquet"
	"github.com/feedd/feedd/internal/format/puffin"
)

// Content says what a file holds. The numbers are the spec's.
type Content int

// The kinds of content. A deletion vector holds position deletes.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// File is a data file, a delete file or one deletion vector. It never changes.
type File struct {
	// Path is as the table records it.
	Path       string
	Content    Content
	Rows, Size int64

	partition partition
	stats     []summary
	// batch holds the rows of a data or equality delete file, at the indexes in picked. It is nil if they were not kept.
	schema *change.Schema
	batch  arrow.RecordBatch
	picked []int
	// positions holds position deletes, by the path of their data file.
	positions map[string]*roaring64.Bitmap
	// vectorOf is the data file of a deletion vector, which lies at place.
	vectorOf string
	place    puffin.Place
}

// reserved returns a field that the spec numbers from the largest ID down.
func reserved(fromTop int, name string, kind change.Kind) change.Field {
	return change.Field{ID: math.MaxInt32 - fromTop, Name: name, Type: change.Type{Kind: kind}}
}

const (
	rowIDColumn       = "_row_id"
	lastUpdatedColumn = "_last_updated_sequence_number"
)

func lineageFields() []change.Field {
	return []change.Field{reserved(107, rowIDColumn, change.Long), reserved(108, lastUpdatedColumn, change.Long)}
}

func (f *File) row(fields []change.Field, position int) Row {
	return rowAt(fields, f.schema.Fields, f.batch.Column, f.picked[position])
}

func (f *File) checkKept() error {
	if f.batch == nil {
		return fmt.Errorf("the rows of %q came as an Arrow batch and were not kept: use DeleteAt, DeleteKeys or Remove", f.Path)
	}
	return nil
}

// writeParquet writes one partition's rows of a batch.
func (w *Writer) writeParquet(content Content, schema *change.Schema, batch arrow.RecordBatch, g *group) (file *File, err error) {
	var out bytes.Buffer
	if err := parquet.WriteTable(&out, schema, batch, g.rows, cmp.Or(w.options.RowGroupRows, 1<<20)); err != nil {
		return nil, err
	}
	file = &File{
		Content: content, Rows: int64(len(g.rows)), Size: int64(out.Len()),
		partition: g.partition, schema: schema, batch: batch, picked: g.rows,
	}
	for i, field := range schema.Fields {
		if !hasOrder(field.Type) || field.Name == rowIDColumn || field.Name == lastUpdatedColumn {
			continue
		}
		stats, column := summary{field: field}, batch.Column(i)
		for _, row := range g.rows {
			stats.add(scalarAt(column, row))
		}
		file.stats = append(file.stats, stats.detached())
	}
	pattern := "%s.parquet"
	if content != Data {
		pattern = "%s-deletes.parquet"
	}
	pattern = path.Join("data", w.options.DataFolder, pattern)
	file.Path, err = w.writeFile(pattern, out.Bytes())
	return file, err
}

// writePositions writes a position delete file for data files of one partition.
func (w *Writer) writePositions(in partition, positions map[string]*roaring64.Bitmap) (*File, error) {
	schema := &change.Schema{Fields: []change.Field{reserved(101, "file_path", change.String), reserved(102, "pos", change.Long)}}
	g := &group{partition: in}
	var rows []Row
	for _, path := range slices.Sorted(maps.Keys(positions)) {
		for _, position := range positions[path].ToArray() {
			g.rows, rows = append(g.rows, len(rows)), append(rows, Row{"file_path": path, "pos": position})
		}
	}
	batch, err := Batch(schema, rows)
	if err != nil {
		return nil, err
	}
	file, err := w.writeParquet(PositionDeletes, schema, batch, g)
	if err != nil {
		return nil, err
	}
	file.positions, file.batch, file.picked = positions, nil, nil
	return file, nil
}

// writeVectors writes one Puffin file, with a vector for each of the data files.
func (w *Writer) writeVectors(targets []*File, positions map[*File]*roaring64.Bitmap) ([]*File, error) {
	vectors := make([]puffin.Vector, len(targets))
	for i, target := range targets {
		vectors[i] = puffin.Vector{DataFile: target.Path, Positions: positions[target]}
	}
	content, places, err := puffin.Encode(vectors)
	if err != nil {
		return nil, err
	}
	path, err := w.writeFile("data/%s-deletes.puffin", content)
	files := make([]*File, len(targets))
	for i, target := range targets {
		files[i] = &File{
			Path: path, Content: PositionDeletes, Rows: int64(positions[target].GetCardinality()), Size: int64(len(content)),
			partition: target.partition, vectorOf: target.Path, place: places[i],
			positions: map[string]*roaring64.Bitmap{target.Path: positions[target]},
		}
	}
	return files, err
}
