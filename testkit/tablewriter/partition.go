package tablewriter

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/murmur3"

	"github.com/feedd/feedd/change"
)

const firstPartitionID = 1000

type spec struct {
	ID     int         `json:"spec-id"`
	Fields []specField `json:"fields"`
}

type specField struct {
	ID        int    `json:"field-id"`
	SourceID  int    `json:"source-id"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

// partition is a spec and a tuple.
type partition struct {
	spec   *spec
	values []scalar
}

// key is the same for equal partitions, even if a column was widened in between.
func (p partition) key() string { return fmt.Sprintf("%d%#v", p.spec.ID, p.values) }

// PartitionBy changes the spec of new files. See [Options.PartitionBy].
func (w *Writer) PartitionBy(fields ...string) {
	w.publish(func() error { return w.useSpec(fields) })
}

func (w *Writer) useSpec(texts []string) error {
	fields := []specField{}
	for _, text := range texts {
		field, err := w.parseSpecField(text)
		if err != nil {
			return err
		}
		fields = append(fields, field)
	}
	if w.format == 1 && w.spec != nil {
		fields = voidTheDropped(w.spec.Fields, fields)
	}
	w.spec = w.findSpec(fields)
	return nil
}

// voidTheDropped keeps every old field in its place, since version 1 knows them by position.
func voidTheDropped(old, wanted []specField) []specField {
	fields := slices.Clone(old)
	for i, field := range old {
		if field.Transform != "void" && !slices.Contains(wanted, field) {
			fields[i].Transform, fields[i].Name = "void", fmt.Sprintf("%s_%d", field.Name, field.ID)
		}
	}
	return append(fields, slices.DeleteFunc(wanted, func(field specField) bool { return slices.Contains(old, field) })...)
}

func (w *Writer) findSpec(fields []specField) *spec {
	at := slices.IndexFunc(w.specs, func(s *spec) bool { return slices.Equal(s.Fields, fields) })
	if at < 0 {
		at, w.specs = len(w.specs), append(w.specs, &spec{ID: len(w.specs), Fields: orEmpty(fields)})
	}
	return w.specs[at]
}

func (w *Writer) parseSpecField(text string) (specField, error) {
	transform, name, ok := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	if !ok {
		transform, name = "identity", text
	}
	source, err := w.column(name)
	kind, width := splitTransform(transform)
	known := slices.Contains([]string{"identity", "year", "month", "day", "hour", "void"}, transform) ||
		(kind == "bucket" || kind == "truncate") && width > 0
	if err != nil || len(source.Path) > 1 || !hasOrder(source.Type) || !known {
		return specField{}, fmt.Errorf("%q is not a top-level primitive column or a transform of one", text)
	}
	specs := w.specs
	if w.format == 1 && w.spec != nil {
		specs = []*spec{w.spec}
	}
	for _, s := range specs {
		for _, field := range s.Fields {
			if field.SourceID == source.ID && field.Transform == transform {
				return field, nil
			}
		}
	}
	if transform != "identity" {
		name += "_" + strings.NewReplacer("[", "_", "]", "").Replace(transform)
	}
	w.lastPartitionID++
	return specField{ID: w.lastPartitionID, SourceID: source.ID, Name: name, Transform: transform}, nil
}

func splitTransform(transform string) (kind string, width int64) {
	kind, digits, _ := strings.Cut(strings.TrimSuffix(transform, "]"), "[")
	width, _ = strconv.ParseInt(digits, 10, 32)
	return kind, width
}

// resultType goes by the latest schema that has the source column.
func (w *Writer) resultType(field specField) change.Type {
	switch kind, _ := splitTransform(field.Transform); kind {
	case "day":
		return change.Type{Kind: change.Date}
	case "identity", "truncate", "void":
		for _, schema := range slices.Backward(w.schemas) {
			if at := indexOfID(schema.Fields, field.SourceID); at >= 0 {
				return schema.Fields[at].Type
			}
		}
	}
	return change.Type{Kind: change.Int}
}

// group is the rows of a batch that belong to one partition.
type group struct {
	partition
	rows []int
}

// covers reports whether the columns decide a row's partition.
func (s *spec) covers(columns *change.Schema) bool {
	return !slices.ContainsFunc(s.Fields, func(field specField) bool {
		return field.Transform != "void" && indexOfID(columns.Fields, field.SourceID) < 0
	})
}

// split groups a batch's rows, in the order in which the partitions first appear.
func (s *spec) split(schema *change.Schema, batch arrow.RecordBatch) ([]*group, error) {
	if !s.covers(schema) {
		return nil, fmt.Errorf("the rows lack a column of partition spec %d", s.ID)
	}
	var groups []*group
	byKey := map[string]*group{}
	tuple := make([]scalar, len(s.Fields))
	var key []byte
	for row := range int(batch.NumRows()) {
		key = key[:0]
		for i, field := range s.Fields {
			if at := indexOfID(schema.Fields, field.SourceID); field.Transform != "void" {
				tuple[i] = transform(field.Transform, schema.Fields[at].Type, scalarAt(batch.Column(at), row))
			}
			key = tuple[i].appendKey(key)
		}
		g := byKey[string(key)]
		if g == nil {
			g = &group{partition: partition{s, slices.Clone(tuple)}}
			byKey[string(key)], groups = g, append(groups, g)
		}
		g.rows = append(g.rows, row)
	}
	return groups, nil
}

func (s scalar) appendKey(key []byte) []byte {
	for _, n := range [...]int64{s.integer, s.decimal.HighBits(), int64(s.decimal.LowBits()), int64(math.Float64bits(s.float))} {
		key = appendLong(key, n)
	}
	return appendBytes(strconv.AppendBool(key, s.valid), s.text)
}

func transform(name string, t change.Type, value scalar) scalar {
	if name == "identity" || !value.valid {
		return value
	}
	if t.Kind == change.TimestampNano || t.Kind == change.TimestampTZNano {
		value.integer = floorDivide(value.integer, 1000)
	}
	kind, width := splitTransform(name)
	switch kind {
	case "bucket":
		if t.Kind == change.Int || t.Kind == change.Date {
			t.Kind = change.Long
		}
		return integer(int64(murmur3.Sum32(value.bytes(t))&math.MaxInt32) % width)
	case "truncate":
		return truncate(t, value, width)
	}
	seconds := floorDivide(value.integer, 1e6)
	if t.Kind == change.Date {
		seconds = value.integer * 86400
	}
	switch year, month, _ := time.Unix(seconds, 0).UTC().Date(); kind {
	case "year":
		return integer(int64(year - 1970))
	case "month":
		return integer(int64(12*(year-1970) + int(month) - 1))
	case "day":
		return integer(floorDivide(seconds, 86400))
	default:
		return integer(floorDivide(seconds, 3600))
	}
}

func truncate(t change.Type, value scalar, width int64) scalar {
	switch t.Kind {
	case change.String:
		runes := []rune(value.text)
		value.text = string(runes[:min(len(runes), int(width))])
	case change.Binary:
		value.text = value.text[:min(len(value.text), int(width))]
	case change.Decimal:
		n := value.decimal.BigInt()
		value.decimal = decimal128.FromBigInt(n.Sub(n, new(big.Int).Mod(n, big.NewInt(width))))
	default:
		value.integer = floorDivide(value.integer, width) * width
	}
	return value
}

func floorDivide(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}
