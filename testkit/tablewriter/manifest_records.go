package tablewriter

import (
	"fmt"

	"github.com/feedd/feedd/change"
)

// The records of manifests and manifest lists, with the spec's names and field IDs.

func (r *record) manifest(format int, m *manifest) {
	if m == nil {
		m = &manifest{spec: &spec{}}
	}
	r.text("manifest_path", 500, m.path)
	r.number("manifest_length", 501, "long", m.length)
	r.number("partition_spec_id", 502, "int", int64(m.spec.ID))
	if format > 1 {
		r.number("content", 517, "int", zeroOrOne(m.deletes))
		r.number("sequence_number", 515, "long", m.sequence)
		r.number("min_sequence_number", 516, "long", m.minSequence)
	}
	r.number("added_snapshot_id", 503, "long", m.addedBy)
	r.number("added_files_count", 504, "int", m.files[statusAdded])
	r.number("existing_files_count", 505, "int", m.files[statusExisting])
	r.number("deleted_files_count", 506, "int", m.files[statusDeleted])
	r.number("added_rows_count", 512, "long", m.rows[statusAdded])
	r.number("existing_rows_count", 513, "long", m.rows[statusExisting])
	r.number("deleted_rows_count", 514, "long", m.rows[statusDeleted])
	records(r, "partitions", 507, object{"element-id": 508}, m.partitions, func(r *record, s summary) {
		r.number("contains_null", 509, "boolean", zeroOrOne(s.nulls > 0))
		if r.optional("contains_nan", 518, "boolean", true) {
			r.data = append(r.data, byte(zeroOrOne(s.nans > 0)))
		}
		r.optionalBytes("lower_bound", 510, s.lower.bytes(s.field.Type))
		r.optionalBytes("upper_bound", 511, s.upper.bytes(s.field.Type))
	})
	if format > 2 {
		r.optionalLong("first_row_id", 520, m.firstRowID, m.firstRowID != unassigned)
	}
}

func (r *record) entry(format int, m *manifest, e entry) {
	if e.File == nil {
		e.File = &File{partition: partition{values: make([]scalar, len(m.partitions))}}
	}
	r.number("status", 0, "int", int64(e.status))
	if format == 1 {
		r.number("snapshot_id", 1, "long", e.addedBy)
	} else {
		r.optionalLong("snapshot_id", 1, e.addedBy, true)
		r.optionalLong("sequence_number", 3, e.sequence, e.status != statusAdded)
		r.optionalLong("file_sequence_number", 4, e.sequence, e.status != statusAdded)
	}
	r.nested("data_file", 2, func(r *record) {
		r.file(format, m, e.File)
		r.stats(e.stats)
		if format > 1 {
			r.equalityIDs(e.File)
		}
		if format > 2 {
			r.optionalLong("first_row_id", 142, e.firstRowID, e.firstRowID != unassigned)
			if r.optional("referenced_data_file", 143, "string", e.vectorOf != "") {
				r.data = appendBytes(r.data, e.vectorOf)
			}
			r.optionalLong("content_offset", 144, e.place.Offset, e.vectorOf != "")
			r.optionalLong("content_size_in_bytes", 145, e.place.Length, e.vectorOf != "")
		}
	})
}

func (r *record) file(format int, m *manifest, f *File) {
	if format > 1 {
		r.number("content", 134, "int", int64(f.Content))
	}
	r.text("file_path", 100, f.Path)
	if f.vectorOf != "" {
		r.text("file_format", 101, "PUFFIN")
	} else {
		r.text("file_format", 101, "PARQUET")
	}
	r.nested("partition", 102, func(r *record) {
		for i, value := range f.partition.values {
			r.scalar(m.partitions[i].field, value)
		}
	})
	r.number("record_count", 103, "long", f.Rows)
	r.number("file_size_in_bytes", 104, "long", f.Size)
	if format == 1 {
		r.number("block_size_in_bytes", 105, "long", 64<<20)
	}
}

func (r *record) stats(all []summary) {
	var floats, bounded []summary
	for _, s := range all {
		if kind := s.field.Type.Kind; kind == change.Float || kind == change.Double {
			floats = append(floats, s)
		}
		if s.lower.valid {
			bounded = append(bounded, s)
		}
	}
	byField := func(name string, id, keyID int, of []summary, value func(r *record, id int, s summary)) {
		records(r, name, id, object{"logicalType": "map"}, of, func(r *record, s summary) {
			r.number("key", keyID, "int", int64(s.field.ID))
			value(r, keyID+1, s)
		})
	}
	byField("value_counts", 109, 119, all, func(r *record, id int, s summary) { r.number("value", id, "long", s.count) })
	byField("null_value_counts", 110, 121, all, func(r *record, id int, s summary) { r.number("value", id, "long", s.nulls) })
	byField("nan_value_counts", 137, 138, floats, func(r *record, id int, s summary) { r.number("value", id, "long", s.nans) })
	byField("lower_bounds", 125, 126, bounded, func(r *record, id int, s summary) { r.bytes("value", id, s.lower.bytes(s.field.Type)) })
	byField("upper_bounds", 128, 129, bounded, func(r *record, id int, s summary) { r.bytes("value", id, s.upper.bytes(s.field.Type)) })
}

func (r *record) equalityIDs(f *File) {
	if r.optional("equality_ids", 135, object{"type": "array", "items": "int", "element-id": 136}, f.Content == EqualityDeletes) {
		r.data = appendLong(r.data, int64(len(f.schema.Fields)))
		for _, field := range f.schema.Fields {
			r.data = appendLong(r.data, int64(field.ID))
		}
		r.data = append(r.data, 0)
	}
}

// scalar adds a partition value. Its Avro name comes from its ID, since not every column name is valid there.
func (r *record) scalar(field change.Field, value scalar) {
	t := field.Type
	if !r.optional(fmt.Sprint("p", field.ID), field.ID, avroType(field), value.valid) {
		return
	}
	switch t.Kind {
	case change.Decimal:
		r.data = append(r.data, value.unscaled()[16-decimalSize(t.Precision):]...)
	case change.Boolean, change.Float, change.Double, change.Fixed, change.UUID:
		r.data = append(r.data, value.bytes(t)...)
	case change.String, change.Binary:
		r.data = appendBytes(r.data, value.text)
	default:
		r.data = appendLong(r.data, value.integer)
	}
}

func zeroOrOne(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}
