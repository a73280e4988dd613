package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// bytesPerKey is about what a key takes in a map that has just grown.
const bytesPerKey = 64

// scope is the data files that a delete file can reach: one partition, or everywhere.
type scope struct {
	specID    int
	partition string
}

const everySpec = -1

func scopeOf(file *table.File) scope { return scope{file.SpecID, file.Partition.Key()} }

// deletedKeys holds equality deletes on one set of columns: for each key, the highest sequence number that deletes it.
type deletedKeys struct {
	schema  *change.Schema
	columns []change.Column
	byScope map[scope]map[xxh3.Uint128]int64
	count   int
}

func (s *scan) applyEquality(ctx context.Context, files []*table.File) error {
	byColumns := map[string][]*table.File{}
	for _, file := range files {
		columns := fmt.Sprint(slices.Sorted(slices.Values(file.EqualityIDs)))
		byColumns[columns] = append(byColumns[columns], file)
	}
	for _, alike := range byColumns {
		keys, err := s.newKeys(alike[0])
		for i := 0; i < len(alike) && err == nil; i++ {
			err = s.loadKeys(ctx, keys, alike[i])
		}
		if err == nil {
			err = s.applyKeys(ctx, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) loadKeys(ctx context.Context, keys *deletedKeys, file *table.File) error {
	reach := scopeOf(file)
	if spec, _ := s.snapshot.Table.Spec(file.SpecID); spec.Unpartitioned() {
		reach = scope{specID: everySpec}
	}
	return s.eachKey(ctx, keys, file, func(key xxh3.Uint128, _ uint64) error {
		if keys.byScope[reach] == nil {
			keys.byScope[reach] = map[xxh3.Uint128]int64{}
		}
		keys.byScope[reach][key] = max(keys.byScope[reach][key], file.Sequence)
		if keys.count++; keys.count < s.maxKeys {
			return nil
		}
		return s.applyKeys(ctx, keys)
	})
}

// applyKeys marks the rows that the keys delete, and forgets the keys. More keys than fit in memory take several passes.
func (s *scan) applyKeys(ctx context.Context, keys *deletedKeys) error {
	defer func() { keys.byScope, keys.count = map[scope]map[xxh3.Uint128]int64{}, 0 }()
	return s.eachDataFile(ctx, func(ctx context.Context, file *dataFile) error {
		local, global := keys.byScope[scopeOf(file.File)], keys.byScope[scope{specID: everySpec}]
		if len(local)+len(global) == 0 {
			return nil
		}
		return s.eachKey(ctx, keys, file.File, func(key xxh3.Uint128, position uint64) error {
			if file.Sequence < max(local[key], global[key]) {
				file.dead.Add(position)
			}
			return nil
		})
	})
}

func (s *scan) eachKey(ctx context.Context, keys *deletedKeys, file *table.File, visit func(key xxh3.Uint128, position uint64) error) error {
	fields, leaves := make([]change.Field, len(keys.columns)), make([]arrow.Array, len(keys.columns))
	for i, column := range keys.columns {
		fields[i] = column.Field
	}
	speller := newSpeller(fields)
	return s.eachRow(ctx, file, keys.schema, func(columns []arrow.Array, row int, position uint64) error {
		// A field of a null struct is null, so the leaves say everything.
		for i, column := range keys.columns {
			leaves[i] = columns[column.Indexes[0]]
			for _, index := range column.Indexes[1:] {
				leaves[i] = leaves[i].(*array.Struct).Field(index)
			}
		}
		text, err := speller.row(leaves, row)
		if err != nil {
			return err
		}
		return visit(xxh3.Hash128(text), position)
	})
}

// newKeys builds the schema of a file's key columns. One that was dropped comes from the last schema that had it.
func (s *scan) newKeys(file *table.File) (*deletedKeys, error) {
	keys := &deletedKeys{schema: &change.Schema{}, byScope: map[scope]map[xxh3.Uint128]int64{}}
	schemas := append(slices.Clone(s.snapshot.Table.Schemas()), s.snapshot.Schema)
	for _, id := range file.EqualityIDs {
		for _, schema := range slices.Backward(schemas) {
			if column, ok := schema.Column(id); ok && !column.Repeated {
				keys.schema.Fields = graft(keys.schema.Fields, schema.Fields, column.Indexes)
				break
			}
		}
		column, ok := keys.schema.Column(id)
		if !ok {
			return nil, s.inFile(file, change.Errorf(change.Damaged, "it deletes by field %d, which no schema has outside lists and maps", id))
		}
		keys.columns = append(keys.columns, column)
	}
	return keys, nil
}

// graft adds to fields the one at a path in from, with the structs above it.
func graft(fields, from []change.Field, path []int) []change.Field {
	source := from[path[0]]
	at := slices.IndexFunc(fields, func(field change.Field) bool { return field.ID == source.ID })
	if at < 0 {
		at, fields = len(fields), append(fields, source)
		if len(path) > 1 {
			fields[at].Type.Fields = nil
		}
	}
	if len(path) > 1 {
		fields[at].Type.Fields = graft(slices.Clone(fields[at].Type.Fields), source.Type.Fields, path[1:])
	}
	return fields
}
