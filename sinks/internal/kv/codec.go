package kv

import (
	"context"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// Appender adds a row's key or value.
type Appender func(dst []byte, image arrow.RecordBatch, row int) ([]byte, error)

// Codec turns rows into entries.
type Codec struct {
	Key, Value Appender
	// Format names whatever else than the schema and the key decides the bytes.
	Format string
	// KeepsOld asks for the old values of updates and deletes. Binary says that the bytes are not for people.
	KeepsOld, Binary bool
}

// JSON returns the codec whose keys are text, and whose values are JSON objects.
func JSON(schema *change.Schema, key keyed.Key) Codec {
	return Codec{Key: key.AppendText, Value: values.NewObject(schema.Fields).Append, Format: "json"}
}

// stepCodec is a store's codec for one step.
type stepCodec struct {
	Codec
	step  *change.Step
	key   keyed.Key
	shape string
}

func codecOf(ctx context.Context, store Store, step *change.Step, key keyed.Key, last *stepCodec) (*stepCodec, error) {
	if key.IsZero() {
		return nil, errNoKey
	}
	r := &stepCodec{step: step, key: key}
	if last != nil && last.step.Schema == step.Schema && last.key.String() == key.String() {
		r.Codec, r.shape = last.Codec, last.shape
		return r, nil
	}
	var err error
	if r.Codec, err = store.Codec(ctx, step.Schema, key); err != nil {
		return nil, err
	}
	shape := fmt.Append(nil, r.Format, key.IDs())
	for column := range step.Schema.Columns() {
		shape = fmt.Appendf(shape, " %d %q %s", column.ID, column.Name, column.Type.Kind)
	}
	r.shape = strconv.FormatUint(xxh3.Hash(shape), 16)
	return r, nil
}

var errNoKey = change.Errorf(change.InvalidArgument, "the table has no key among the sink's columns: set key to columns that are unique, or give the table identifier fields")

// sortRows adds the rows of a batch of inserts to a sorter.
func (r *stepCodec) sortRows(to *sorter, from side, e change.Event, value Appender) (err error) {
	var key, data []byte
	for row := 0; row < e.Batch.Len() && err == nil; row++ {
		if key, err = r.Key(key[:0], e.Batch.After, row); err == nil {
			data, err = value(data[:0], e.Batch.After, row)
		}
		if err == nil {
			err = to.add(from, key, data)
		}
	}
	return err
}
