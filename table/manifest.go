package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/feedd/feedd/internal/format/avrofile"
)

const statusAdded, statusDeleted = 1, 2

// entries are the live files of a manifest. What they inherit depends on the list that names the
// manifest, but is nearly always the same, so they are kept with the values of the first one seen.
type entries struct {
	files     []File
	own       []ownNumbers
	inherited inheritance
	bytes     int64
}

// ownNumbers are a file's inheritable numbers as its entry has them: -1 for null.
type ownNumbers struct {
	sequence, firstRowID int64
	added                bool
}

// inheritance is what a manifest list hands down to a manifest's entries.
type inheritance struct{ sequence, firstRowID int64 }

func (e *entries) size() int64 { return e.bytes }

// under returns the files as they are under an entry of a manifest list.
func (e *entries) under(from inheritance) []File {
	if from == e.inherited {
		return e.files
	}
	files := slices.Clone(e.files)
	inherit(files, e.own, from)
	return files
}

// existing returns those of the manifest's files that an earlier commit added.
func (e *entries) existing(files []File) (kept []File) {
	for i := range files {
		if !e.own[i].added {
			kept = append(kept, files[i])
		}
	}
	return kept
}

func inherit(files []File, own []ownNumbers, from inheritance) {
	nextRowID := from.firstRowID
	for i := range files {
		file := &files[i]
		file.Sequence, file.FirstRowID = own[i].sequence, own[i].firstRowID
		if file.Sequence < 0 {
			file.Sequence = from.sequence
		}
		switch {
		case from.firstRowID < 0 || file.Content != Data:
			file.FirstRowID = -1
		case file.FirstRowID < 0:
			file.FirstRowID = nextRowID
			nextRowID += file.Rows
		}
	}
}

// entryDecoder holds what the entries of one manifest share.
type entryDecoder struct {
	layout     []column
	partitions partitionDecoder
	// stats is scratch space for one file's statistics.
	stats packedStats
	out   entries
}

func (r *recordReader) decodeManifest(content []byte, manifest Manifest, spec Spec) (*entries, error) {
	file, err := r.open(content)
	if err != nil {
		return nil, err
	}
	dataFile, err := findColumn(file.layout, roleFile, "data_file")
	if err != nil {
		return nil, err
	}
	d := entryDecoder{layout: file.layout}
	if d.partitions, err = newPartitionDecoder(dataFile.fields, spec); err != nil {
		return nil, err
	}
	last, err := r.each(file, d.entry)
	if err != nil {
		return nil, err
	}
	out := d.out
	if int64(len(content)) < manifest.Length && manifest.lacksEntries(len(out.files), last) {
		return nil, fmt.Errorf("it is cut short at %d of %d bytes", len(content), manifest.Length)
	}
	out.inherited = inheritance{manifest.Sequence, manifest.FirstRowID}
	inherit(out.files, out.own, out.inherited)
	out.bytes += d.partitions.bytes + int64(cap(out.files))*int64(unsafe.Sizeof(File{})+unsafe.Sizeof(ownNumbers{}))
	out.files = slices.Clip(out.files)
	return &out, nil
}

func (d *entryDecoder) entry(v values) {
	file := File{Sequence: -1, FirstRowID: -1, SpecID: d.partitions.spec.ID}
	var status int64
	d.stats = d.stats[:0]
	for field, s := range v.present(d.layout) {
		switch field.role {
		case roleStatus:
			status = v.long(s)
		case roleSequence:
			file.Sequence = v.long(s)
		case roleFile:
			if v.is(s, avrofile.Record, avrofile.Record) {
				d.file(v, field.fields, &file)
			}
		default:
			v.Skip(s)
		}
	}
	if status == statusDeleted {
		return
	}
	if err := checkEntry(status, &file); err != nil {
		v.Fail(err)
	}
	if spec := d.partitions.spec; len(file.Partition.Values) != len(spec.Fields) {
		if !spec.Unpartitioned() {
			v.Fail(fmt.Errorf("the entry of %q has no partition", file.Path))
		}
		file.Partition = Partition{Values: make([][]byte, len(spec.Fields)), key: string(make([]byte, len(spec.Fields)))}
	}
	file.stats = bytes.Clone(d.stats)
	d.out.files = append(d.out.files, file)
	d.out.own = append(d.out.own, ownNumbers{file.Sequence, file.FirstRowID, status == statusAdded})
	d.out.bytes += int64(len(file.Path) + len(file.ReferencedFile) + cap(file.stats) + 8*cap(file.EqualityIDs))
}

func checkEntry(status int64, file *File) error {
	switch {
	case status < 0 || status > statusDeleted:
		return fmt.Errorf("an entry has the unknown status %d", status)
	case file.Path == "":
		return errors.New("an entry has no path")
	case file.Content == EqualityDeletes && len(file.EqualityIDs) == 0:
		return fmt.Errorf("equality delete file %q has no equality_ids", file.Path)
	case file.IsVector() && (file.ReferencedFile == "" || file.Length <= 0):
		return fmt.Errorf("a deletion vector in %q lacks its data file or its length", file.Path)
	default:
		return nil
	}
}

func (d *entryDecoder) file(v values, layout []column, file *File) {
	for field, s := range v.present(layout) {
		switch field.role {
		case roleContent:
			file.Content = v.content(s)
		case rolePath:
			file.Path = string(v.bytes(s))
		case roleFormat:
			file.Format = formatOf(v.bytes(s))
		case rolePartition:
			file.Partition = d.partitions.decode(v, s)
		case roleRows:
			file.Rows = v.long(s)
		case roleSize:
			file.Size = v.long(s)
		case roleValueCounts:
			d.appendStats(v, s, statValues)
		case roleNullCounts:
			d.appendStats(v, s, statNulls)
		case roleNaNCounts:
			d.appendStats(v, s, statNaNs)
		case roleLowerBounds:
			d.appendStats(v, s, statLower)
		case roleUpperBounds:
			d.appendStats(v, s, statUpper)
		case roleEqualityIDs:
			file.EqualityIDs = v.fieldIDs(s)
		case roleFirstRowID:
			file.FirstRowID = v.long(s)
		case roleReferencedFile:
			file.ReferencedFile = string(v.bytes(s))
		case roleOffset:
			file.Offset = v.long(s)
		case roleLength:
			file.Length = v.long(s)
		default:
			v.Skip(s)
		}
	}
}

func (v values) content(s *avrofile.Schema) Content {
	content := v.long(s)
	if content < 0 || content > int64(EqualityDeletes) {
		v.Fail(fmt.Errorf("an entry has the unknown content type %d", content))
	}
	return Content(content)
}

func formatOf(name []byte) Format {
	for _, known := range [...]Format{Parquet, Puffin, Avro, ORC} {
		if strings.EqualFold(string(name), string(known)) {
			return known
		}
	}
	return Format(strings.ToLower(string(name)))
}

func (v values) fieldIDs(array *avrofile.Schema) (ids []int) {
	if v.is(array, avrofile.Array, avrofile.Array) {
		for range v.Items() {
			ids = append(ids, int(v.long(v.Branch(array.Items))))
		}
	}
	return ids
}

// appendStats repacks a map from field IDs, which Avro holds as an array of pairs.
// Statistics only save work, so a map of any other shape is passed over.
func (d *entryDecoder) appendStats(v values, array *avrofile.Schema, kind statKind) {
	if array.Kind != avrofile.Array || len(array.Items.Fields) != 2 {
		v.Skip(array)
		return
	}
	key, value := array.Items.Fields[0].Type, array.Items.Fields[1].Type
	for range v.Items() {
		id := v.long(v.Branch(key))
		switch s := v.Branch(value); {
		case s.Kind == avrofile.Null:
		case kind < statLower:
			d.stats = d.stats.appendCount(kind, id, v.long(s))
		default:
			d.stats = d.stats.appendBound(kind, id, v.bytes(s))
		}
	}
}
