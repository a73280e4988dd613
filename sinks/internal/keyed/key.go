// Package keyed is what all copies of a table share, in SQL or not: their key, their position, and their comparison with the table.
//
// A copy holds its own position, beside its rows, and the journal only mirrors that. A reset changes only the
// rows that differ. Iceberg does not enforce keys, so a key that is repeated or null stops the sink.
package keyed

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/values"
)

// Key is the columns that tell a copy's rows apart. The zero value is no key.
type Key struct {
	Columns []change.Column
	texts   []values.Appender
}

// IsPaired reports whether a step's updates go by a key that a user or the table has declared.
// Equality deletes and row lineage pair rows too, but may pair those of the next step otherwise.
func IsPaired(step *change.Step) bool {
	return step.Key.Source == change.KeyFromOption || step.Key.Source == change.KeyFromIdentifierFields
}

// Declared returns the key of a step's rows. Identifier fields that were set after the step's snapshot count too.
func Declared(ctx context.Context, source *feed.Feed, step *change.Step) (Key, error) {
	if IsPaired(step) {
		return NewKey(step.Schema, step.Key.FieldIDs), nil
	}
	version, err := source.Table(ctx)
	if err != nil || version.UUID() != step.Start.Table {
		return Key{}, err
	}
	return NewKey(step.Schema, version.Schema().IdentifierFieldIDs), nil
}

// NewKey returns no key unless the schema has all the fields.
func NewKey(schema *change.Schema, ids []int) (key Key) {
	for _, id := range ids {
		column, found := schema.Column(id)
		if !found || column.Repeated {
			return Key{}
		}
		key.Columns, key.texts = append(key.Columns, column), append(key.texts, values.Text(column.Type))
	}
	return key
}

// IsZero reports whether there is no key.
func (k Key) IsZero() bool { return len(k.Columns) == 0 }

// IDs returns the key's field IDs.
func (k Key) IDs() (ids []int) {
	for _, column := range k.Columns {
		ids = append(ids, column.ID)
	}
	return ids
}

// String lists the key's columns.
func (k Key) String() string {
	var names []string
	for _, column := range k.Columns {
		names = append(names, column.FullName())
	}
	return strings.Join(names, ", ")
}

// Cell returns the array that has a row's value of the key's i-th column, or an error if that is null.
func (k Key) Cell(image arrow.RecordBatch, i, row int) (arrow.Array, error) {
	path := k.Columns[i].Indexes
	data := image.Column(path[0])
	for ; !values.IsNull(data, row); data = data.(*array.Struct).Field(path[0]) {
		if path = path[1:]; len(path) == 0 {
			return data, nil
		}
	}
	return nil, Null(k.Columns[i].FullName())
}

// AppendText adds a row's key as text. Colons join the values of several columns, and are escaped within them.
func (k Key) AppendText(dst []byte, image arrow.RecordBatch, row int) ([]byte, error) {
	for i, text := range k.texts {
		data, err := k.Cell(image, i, row)
		if err != nil {
			return dst, err
		}
		if i > 0 {
			dst = append(dst, ':')
		}
		start := len(dst)
		if dst, err = text(dst, data, row); err != nil {
			return dst, err
		}
		if len(k.texts) > 1 && bytes.ContainsAny(dst[start:], `:\`) {
			dst = appendEscaped(dst[:start], slices.Clone(dst[start:]))
		}
	}
	return dst, nil
}

func appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c == ':' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// Null is the error for a row without a key.
func Null(column string) error {
	return change.Errorf(change.Unsupported, "a row has no key, since its column %q is null: correct the row at the source, or set key to columns that every row has", column)
}

// Repeated is the error for a key that several rows have.
func Repeated(columns, value string) error {
	return change.Errorf(change.Unsupported,
		"more than one row has the key (%s) = (%.200s): remove the repeat at the source, and the sink goes on by itself; or set key to columns that are unique", columns, value)
}
