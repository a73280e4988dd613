package avro

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
)

// Record writes some fields of a row as a record of their own, with nothing around it.
type Record struct {
	schema  complexType
	members members
}

// NewRecord returns the writer of a record with a name in the namespace "feedd".
func NewRecord(name string, fields []change.Field) Record {
	return Record{schemaWriter{namespace: "feedd"}.record(name, fields), membersOf(fields)}
}

// Schema returns the record's Avro schema.
func (r Record) Schema() string {
	text, _ := json.Marshal(r.schema) // it holds only text, numbers and the default null
	return string(text)
}

// Append adds one row of the fields' columns.
func (r Record) Append(dst []byte, columns []arrow.Array, row int) (_ []byte, err error) {
	for i := 0; i < len(columns) && err == nil; i++ {
		dst, err = appendOptional(dst, r.members[i], columns[i], row)
	}
	return dst, err
}
