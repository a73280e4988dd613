package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/feedd/feedd/internal/format/avrofile"
	"github.com/feedd/feedd/internal/format/literal"
)

// partitionDecoder reads the partition tuples of one manifest. Files of one partition share one [Partition].
type partitionDecoder struct {
	spec   Spec
	record *avrofile.Schema
	// places gives the index in the spec of each field of the record, or -1.
	places []int
	known  map[string]Partition
	bytes  int64
}

func newPartitionDecoder(dataFile []column, spec Spec) (partitionDecoder, error) {
	d := partitionDecoder{spec: spec, record: &avrofile.Schema{Kind: avrofile.Record}, known: map[string]Partition{}}
	if partition, err := findColumn(dataFile, rolePartition, "partition"); err == nil {
		d.record = partition.schema.NonNull()
	}
	found := make([]bool, len(spec.Fields))
	for _, field := range d.record.Fields {
		place := slices.IndexFunc(spec.Fields, func(candidate SpecField) bool { return candidate.ID == field.ID })
		if d.places = append(d.places, place); place >= 0 {
			found[place] = true
		}
	}
	for i, field := range spec.Fields {
		switch {
		case found[i]:
		case len(d.places) == len(spec.Fields):
			// The IDs are absent, or are version 1's, which were never fixed.
			for j := range d.places {
				d.places[j] = j
			}
		case field.Transform != "void":
			return d, fmt.Errorf("its entries lack the field %q of partition spec %d", field.Name, spec.ID)
		}
	}
	return d, nil
}

func (d *partitionDecoder) decode(v values, record *avrofile.Schema) Partition {
	if record != d.record || record.Kind != avrofile.Record {
		v.Fail(errWrongType)
	}
	start := v.Offset()
	v.Skip(record)
	if len(d.spec.Fields) == 0 || v.Err() != nil {
		return Partition{}
	}
	encoded := v.Since(start)
	partition, ok := d.known[string(encoded)]
	if !ok {
		tuple := values{avrofile.NewDecoder(encoded)}
		if partition = d.tuple(tuple); tuple.Err() != nil {
			v.Fail(tuple.Err())
		}
		d.known[string(encoded)] = partition
		d.bytes += int64(2*len(partition.key) + 32*len(partition.Values))
	}
	return partition
}

func (d *partitionDecoder) tuple(v values) Partition {
	tuple, widened := make([][]byte, len(d.spec.Fields)), make([][]byte, len(d.spec.Fields))
	for i, field := range d.record.Fields {
		value, wide := v.singleValue(v.Branch(field.Type))
		if place := d.places[i]; place >= 0 {
			tuple[place], widened[place] = value, wide
		}
	}
	var key []byte
	for _, value := range widened {
		if value == nil {
			key = append(key, 0)
		} else {
			key = append(binary.AppendUvarint(key, uint64(len(value))+1), value...)
		}
	}
	return Partition{Values: tuple, key: string(key)}
}

// singleValue returns a value in Iceberg's binary form, and in that of the widest type that it can become.
func (v values) singleValue(s *avrofile.Schema) (value, wide []byte) {
	switch s.Kind {
	case avrofile.Null:
		return nil, nil
	case avrofile.Int, avrofile.Long:
		n, size := v.Long(), 8
		if strings.HasSuffix(s.Logical, "-millis") {
			n *= 1000
		} else if s.Kind == avrofile.Int {
			size = 4
		}
		wide = binary.LittleEndian.AppendUint64(nil, uint64(n))
		return wide[:size:size], wide
	case avrofile.Float, avrofile.Double:
		value = bytes.Clone(v.Fixed(s.Size))
		return value, widenFloat(value)
	case avrofile.Boolean, avrofile.Fixed:
		value = bytes.Clone(v.Fixed(s.Size))
	default:
		value = bytes.Clone(v.bytes(s))
	}
	switch {
	case s.Logical == "decimal":
		value = literal.Shortest(value)
	case s.Logical == "uuid" && s.Kind == avrofile.String:
		if id, err := uuid.ParseBytes(value); err == nil {
			value = id[:]
		}
	}
	return value, value
}

func widenFloat(value []byte) []byte {
	number, _ := literal.Float(value)
	if math.IsNaN(number) {
		number = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number))
}
