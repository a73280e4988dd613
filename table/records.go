package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
)

const (
	maxLayouts       = 256
	maxLayoutBytes   = 1 << 20
	maxRetainedBlock = 1 << 20
)

// role is the ID that the spec gives a field of a manifest or a manifest list.
type role int

// column is a field of an Avro record, with what it means.
type column struct {
	role   role
	schema *avrofile.Schema
	// fields are those of a nested record, or of the records in an array.
	fields []column
}

// recordReader decodes the records of manifests and manifest lists. It compiles each distinct Avro schema once.
type recordReader struct {
	mu      sync.Mutex
	layouts map[string][]column
	buffers sync.Pool
}

func (r *recordReader) layout(schemaText []byte) ([]column, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if layout, ok := r.layouts[string(schemaText)]; ok {
		return layout, nil
	}
	if len(schemaText) > maxLayoutBytes {
		return nil, change.Errorf(change.Unsupported, "its Avro schema is over the limit of %d bytes", maxLayoutBytes)
	}
	schema, err := avrofile.ParseSchema(schemaText)
	if err != nil {
		return nil, err
	}
	if r.layouts == nil || len(r.layouts) >= maxLayouts {
		r.layouts = map[string][]column{}
	}
	layout := compile(schema, 3)
	r.layouts[string(schemaText)] = layout
	return layout, nil
}

// compile gives roles to the fields of a record, or of an array's records, down to a depth.
func compile(record *avrofile.Schema, depth int) []column {
	if record = record.NonNull(); record.Kind == avrofile.Array {
		record = record.Items.NonNull()
	}
	if depth == 0 {
		return nil
	}
	layout := make([]column, len(record.Fields))
	for i, field := range record.Fields {
		layout[i] = column{role: roleOf(field), schema: field.Type, fields: compile(field.Type, depth-1)}
	}
	return layout
}

// findColumn refuses an Avro file of some other kind.
func findColumn(layout []column, wanted role, name string) (column, error) {
	at := slices.IndexFunc(layout, func(c column) bool { return c.role == wanted })
	if at < 0 {
		return column{}, fmt.Errorf("its records have no %s", name)
	}
	return layout[at], nil
}

// avroFile is a manifest or a manifest list, ready to decode.
type avroFile struct {
	header avrofile.Header
	layout []column
	blocks []byte
}

func (r *recordReader) open(content []byte) (avroFile, error) {
	if bytes.HasPrefix(content, []byte("AGS1")) {
		return avroFile{}, errEncrypted
	}
	header, err := avrofile.ParseHeader(content)
	if err != nil {
		return avroFile{}, err
	}
	layout, err := r.layout(header.Schema)
	return avroFile{header, layout, content[header.Size:]}, err
}

// each calls decode for every record. The decoder's bytes are overwritten later, so decode copies what it keeps.
func (r *recordReader) each(file avroFile, decode func(values)) (last lastBlock, err error) {
	buffer, ok := r.buffers.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	bytesLeft, recordsLeft := maxManifestBytes, int64(maxManifestEntries)
	for rest := file.blocks; len(rest) > 0; {
		var block avrofile.Block
		if block, rest, err = file.header.NextBlock(rest); err != nil {
			return last, err
		}
		if *buffer, err = avrofile.Decompress(file.header.Codec, block.Data, *buffer, bytesLeft); err != nil {
			return last, err
		}
		if block.Count > int64(len(*buffer)) {
			return last, errors.New("a block states more records than it has bytes")
		}
		if bytesLeft, recordsLeft = bytesLeft-len(*buffer), recordsLeft-block.Count; recordsLeft < 0 {
			return last, change.Errorf(change.Unsupported, "it has more than the limit of %d entries", maxManifestEntries)
		}
		if err := decodeBlock(*buffer, block.Count, decode); err != nil {
			return last, err
		}
		last = lastBlock{records: block.Count, bytes: int64(len(*buffer))}
	}
	if cap(*buffer) <= maxRetainedBlock {
		r.buffers.Put(buffer)
	}
	return last, nil
}

func decodeBlock(records []byte, count int64, decode func(values)) error {
	v := values{avrofile.NewDecoder(records)}
	for ; count > 0 && v.Err() == nil; count-- {
		decode(v)
	}
	if v.Len() > 0 {
		return errors.New("a block has bytes after its last record")
	}
	return v.Err()
}

// values reads a field as the type that the spec gives it. The schema is that of a value that is not null.
type values struct{ *avrofile.Decoder }

var errWrongType = errors.New("a field does not have the type that Iceberg gives it")

func (v values) is(s *avrofile.Schema, kind, orKind avrofile.Kind) bool {
	if s.Kind != kind && s.Kind != orKind {
		v.Fail(errWrongType)
	}
	return v.Err() == nil
}

func (v values) long(s *avrofile.Schema) int64 {
	v.is(s, avrofile.Long, avrofile.Int)
	return v.Long()
}

func (v values) bytes(s *avrofile.Schema) []byte {
	v.is(s, avrofile.Bytes, avrofile.String)
	return v.Bytes()
}

// present yields the fields of a record that are not null, with the schema of their value. The loop's body must read it.
func (v values) present(layout []column) func(yield func(*column, *avrofile.Schema) bool) {
	return func(yield func(*column, *avrofile.Schema) bool) {
		for i := range layout {
			if s := v.Branch(layout[i].schema); s.Kind != avrofile.Null && !yield(&layout[i], s) {
				return
			}
		}
	}
}
