package view

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/withhold"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
)

// Binding is a view whose names have become field IDs.
type Binding struct {
	key, columns []int
	excluded     []int
	filter       *filter.Filter
	ops          []change.Op
	view         View
	condition    string
	// withheld grows with the table. See [Binding.Withhold].
	withheld withhold.Fields
	// schema is the one in which the names were found.
	schema *change.Schema
	// checking and trusting go into cursors, so the way that they are computed never changes. See [Shape.Digest].
	checking, trusting uint64
}

// Bind finds the view's names in one schema of the table, or else as former names of its fields.
func Bind(view View, withheld withhold.Fields, version *table.Table, schema *change.Schema) (_ *Binding, err error) {
	visible := without(schema, slices.Concat(withheld...))
	b := &Binding{view: view, schema: schema, withheld: withheld}
	if b.columns, err = fieldIDs(visible, version, view.Columns, "columns"); err != nil {
		return nil, err
	}
	if b.excluded, err = fieldIDs(visible, version, view.Exclude, "columns to exclude"); err != nil {
		return nil, err
	}
	slices.Sort(b.excluded)
	delivered := without(only(visible, b.columns), b.excluded)
	if len(delivered.Fields) == 0 && len(b.excluded) > 0 {
		return nil, change.Errorf(change.InvalidArgument, "every column is excluded: leave at least one")
	}
	if b.key, err = bindKey(view, version, visible, delivered); err != nil {
		return nil, err
	}
	if b.ops, err = rowOps(view.Ops); err != nil {
		return nil, err
	}
	if strings.TrimSpace(view.Filter) != "" {
		parsed, err := filter.Parse(view.Filter)
		if err != nil {
			return nil, err
		}
		if b.filter, err = parsed.Bind(visible, version.Schemas()...); err != nil {
			return nil, err
		}
		b.condition = b.filter.String()
	}
	if len(b.excluded) > 0 {
		b.condition += fmt.Sprintf(" exclude=%d", b.excluded)
	}
	if b.Withholds() {
		b.digestWith([]string{anySpelling})
	} else {
		b.digestWith(nil)
	}
	return b, nil
}

// digestWith sets the digests, in which the given words stand for what is withheld.
func (b *Binding) digestWith(withheld []string) {
	digest := func(checks bool) uint64 {
		sum := sha256.Sum256(fmt.Appendf(nil, "key=%d columns=%d withheld=%q ops=%s upsert=%t verify=%t filter=%s",
			b.key, b.columns, withheld, b.ops, b.view.Upsert, checks, b.condition))
		return binary.LittleEndian.Uint64(sum[:]) ^ PartDigest(b.view.Part)
	}
	b.checking, b.trusting = digest(true), digest(false)
}

// PartDigest returns the bits in which the digest of a part differs from that of the whole view.
func PartDigest(part differ.Part) uint64 {
	if part.IsZero() {
		return 0
	}
	sum := sha256.Sum256([]byte(part.String()))
	return binary.LittleEndian.Uint64(sum[:])
}

// ID is equal for bindings that see the same of a table.
func (b *Binding) ID() uint64 { return b.trusting }

// Redigest returns the digest of a commit that has not begun, with today's choice of whether to check a compaction.
func (b *Binding) Redigest(planned uint64, compaction bool) uint64 {
	return b.digest(compaction) ^ b.markOf(planned)
}

func (b *Binding) digest(compaction bool) uint64 {
	if compaction && !b.view.TrustCompactions {
		return b.checking
	}
	return b.trusting
}

func (b *Binding) hasDigestOf(cursor change.Cursor) bool {
	return isMarked(cursor.View, b.checking) || isMarked(cursor.View, b.trusting)
}

// Withholds reports whether the view keeps any field from its reader.
func (b *Binding) Withholds() bool { return len(b.view.Withhold) > 0 }

// Schema returns the schema in which the view's names were found.
func (b *Binding) Schema() *change.Schema { return b.schema }

// Rebind finds the binding that a cursor was made under. Its names may have been renamed or dropped since.
// Held is the cursor's schema, or nil if that has expired.
func Rebind(view View, withheld withhold.Fields, version *table.Table, cursor change.Cursor, held *change.Schema) (*Binding, error) {
	if held == nil {
		held, _ = version.SchemaByID(cursor.SchemaID)
	}
	b, currentErr := Bind(view, withheld, version, version.Schema())
	if currentErr == nil && b.matchCursor(version, cursor, held) {
		return b, nil
	}
	for _, schema := range slices.Backward(version.Schemas()) {
		if b, err := Bind(view, withheld, version, schema); err == nil && b.matchCursor(version, cursor, held) {
			return b, nil
		}
	}
	if currentErr != nil {
		return nil, currentErr
	}
	return nil, change.Errorf(change.BadCursor,
		"the cursor was made with another key, columns, filter, operations, mode, part or withheld columns: use the options that it was made with, or start from a snapshot ID")
}

// fields returns the IDs that the view cannot do without.
func (b *Binding) fields() []int {
	ids := slices.Concat(b.key, b.columns)
	if b.filter != nil {
		ids = append(ids, b.filter.FieldIDs()...)
	}
	return ids
}

func fieldIDs(schema *change.Schema, version *table.Table, typed []string, what string) ([]int, error) {
	var ids []int
	for _, name := range typed {
		column, err := names.Evolved(schema, version.Schemas(), name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
		if !slices.Contains(ids, column.ID) {
			ids = append(ids, column.ID)
		}
	}
	return ids, nil
}

func bindKey(view View, version *table.Table, visible, delivered *change.Schema) ([]int, error) {
	chosen := view.Key
	if len(chosen) == 0 {
		chosen = view.DefaultKey
	}
	key, err := fieldIDs(visible, version, chosen, "key")
	if err != nil {
		return nil, err
	}
	for _, id := range key {
		if _, ok := delivered.Column(id); ok {
			continue
		}
		if len(view.Key) == 0 {
			return nil, nil
		}
		column, _ := visible.Column(id)
		return nil, change.Errorf(change.InvalidArgument, "key column %q is not among the chosen columns: add it to them, or leave the key out", column.FullName())
	}
	return key, nil
}

func rowOps(chosen []change.Op) ([]change.Op, error) {
	for _, op := range chosen {
		if !op.IsRow() {
			return nil, change.Errorf(change.InvalidArgument, "%q events cannot be chosen or left out: the operations are insert, update and delete", op)
		}
	}
	ops := slices.Compact(slices.Sorted(slices.Values(chosen)))
	if len(ops) == 3 {
		return nil, nil
	}
	return ops, nil
}
