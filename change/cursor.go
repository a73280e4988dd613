package change

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strconv"
	"strings"
)

// Cursor is a reader's place in a feed. It holds all that any feedd needs to go on from there.
//
// Its text is "fc1_", the step in base64, and twelve more characters for the
// place within the step and a CRC-32C of everything. The version in the prefix
// also fixes the order of events within a step.
type Cursor struct {
	// Table is the table's UUID.
	Table [16]byte
	// View is a digest of the options that decide the step's events.
	View     uint64
	Kind     StepKind
	From, To SnapshotRef
	// CommitMillis is the commit time of the later of From and To, in Unix milliseconds, or 0 if there is none.
	// It tells a catalog that has yet to show a snapshot from one in which the snapshot has expired.
	CommitMillis int64
	// SchemaID is the reader's schema, and SchemaFrom the snapshot that brought it.
	SchemaID   int
	SchemaFrom SnapshotRef
	// Withheld is the fields of that schema that the step keeps from the reader. A rename can add to them.
	Withheld FieldSet
	// Announces says that the step has a schema event.
	Announces bool
	// Delivered counts the step's events that the reader has.
	Delivered int64
	// Done says that the reader has the whole step, and so holds the rows of To.
	Done bool
}

const (
	cursorMagic   = "fc"
	cursorVersion = 1
	cursorPrefix  = "fc1_"
	// The tail is 39 bits of Delivered, the Done bit and the checksum.
	tailBytes, tailChars = 9, 12
	maxCursorChars       = 8 << 10
)

const (
	hasFrom = 1 << iota
	hasTo
	hasSchemaFrom
	schemaFromIsTo
	announces
	hasLocators
	hasCommitTime
	hasWithheld
)

var (
	cursorBase64 = base64.RawURLEncoding.Strict()
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

// IsZero reports whether the cursor names no place at all.
func (c Cursor) IsZero() bool { return c == Cursor{} }

// Start returns the place before the first event of the cursor's step.
func (c Cursor) Start() Cursor {
	c.Delivered, c.Done = 0, false
	return c
}

// String returns the token that [ParseCursor] reads, or "" for the zero cursor.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return string(c.Stamper().Append(nil, c.Delivered, c.Done))
}

// MarshalText implements [encoding.TextMarshaler].
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is the zero cursor.
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*c = Cursor{}
		return nil
	}
	*c, err = ParseCursor(string(text))
	return err
}

// Stamper writes the cursors of one step, cheaply enough to give each row its own.
type Stamper struct {
	head     string
	checksum uint32
}

// Stamper returns a [Stamper] for the cursor's step.
func (c Cursor) Stamper() Stamper {
	head := cursorBase64.AppendEncode([]byte(cursorPrefix), c.stepBytes())
	return Stamper{head: string(head), checksum: crc32.Checksum(head, castagnoli)}
}

// Append adds to dst the text of the cursor that has the given Delivered and Done.
func (s Stamper) Append(dst []byte, delivered int64, done bool) []byte {
	place := uint64(delivered) << 1
	if done {
		place |= 1
	}
	var tail [tailBytes]byte
	binary.LittleEndian.PutUint64(tail[:], place)
	// crc32.Update would move the tail to the heap, once for each row.
	sum := ^s.checksum
	for _, b := range tail[:5] {
		sum = castagnoli[byte(sum)^b] ^ sum>>8
	}
	binary.LittleEndian.PutUint32(tail[5:], ^sum)
	return cursorBase64.AppendEncode(append(dst, s.head...), tail[:])
}

func (c Cursor) stepBytes() []byte {
	var flags byte
	var refs []SnapshotRef
	add := func(flag byte, ref SnapshotRef) {
		if !ref.Valid {
			return
		}
		flags |= flag
		refs = append(refs, ref)
		if ref.Locator != "" {
			flags |= hasLocators
		}
	}
	add(hasFrom, c.From)
	add(hasTo, c.To)
	if c.To.Valid && c.SchemaFrom == c.To {
		flags |= schemaFromIsTo
	} else {
		add(hasSchemaFrom, c.SchemaFrom)
	}
	if c.Announces {
		flags |= announces
	}
	if c.CommitMillis != 0 {
		flags |= hasCommitTime
	}
	if c.Withheld.packed != "" {
		flags |= hasWithheld
	}
	out := append([]byte{flags, byte(c.Kind)}, c.Table[:]...)
	out = binary.LittleEndian.AppendUint64(out, c.View)
	out = binary.AppendVarint(out, int64(c.SchemaID))
	for _, ref := range refs {
		out = binary.LittleEndian.AppendUint64(out, uint64(ref.ID))
		if flags&hasLocators != 0 {
			out = append(binary.AppendUvarint(out, uint64(len(ref.Locator))), ref.Locator...)
		}
	}
	if c.CommitMillis != 0 {
		out = binary.AppendVarint(out, c.CommitMillis)
	}
	if packed := c.Withheld.packed; packed != "" {
		out = append(binary.AppendUvarint(out, uint64(len(packed))), packed...)
	}
	return out
}

// LooksLikeCursor reports whether text starts as a cursor of some version does, sound or not.
func LooksLikeCursor(text string) bool { return versionOf(text) > 0 }

func versionOf(text string) int {
	rest, marked := strings.CutPrefix(text, cursorMagic)
	digits, _, separated := strings.Cut(rest, "_")
	version, err := strconv.ParseUint(digits, 10, 8)
	if !marked || !separated || err != nil {
		return 0
	}
	return int(version)
}

// ParseCursor reads a cursor's text. Its errors have the reason [BadCursor].
func ParseCursor(text string) (Cursor, error) {
	text = strings.TrimSpace(text)
	if version := versionOf(text); version > cursorVersion {
		return Cursor{}, Errorf(BadCursor, "the cursor has version %d and this feedd reads version %d: upgrade feedd", version, cursorVersion)
	}
	// Writing the cursor again checks the checksum and every spare bit at once.
	if cursor, ok := decodeCursor(text); ok && cursor.String() == text {
		return cursor, nil
	}
	return Cursor{}, Errorf(BadCursor, "the cursor is damaged or cut short: pass it exactly as it was received, or start from a snapshot ID")
}

func decodeCursor(text string) (c Cursor, ok bool) {
	body, marked := strings.CutPrefix(text, cursorPrefix)
	if !marked || len(body) < tailChars || len(body) > maxCursorChars {
		return c, false
	}
	step, stepErr := cursorBase64.DecodeString(body[:len(body)-tailChars])
	tail, tailErr := cursorBase64.DecodeString(body[len(body)-tailChars:])
	const fixed = 2 + 16 + 8
	if stepErr != nil || tailErr != nil || len(step) <= fixed || len(tail) != tailBytes || StepKind(step[1]) > StepReset {
		return c, false
	}
	place := binary.LittleEndian.Uint64(tail) & (1<<40 - 1)
	flags := step[0]
	schemaID, n := binary.Varint(step[fixed:])
	if n <= 0 {
		return c, false
	}
	c = Cursor{
		Table: [16]byte(step[2:18]), View: binary.LittleEndian.Uint64(step[18:]), Kind: StepKind(step[1]),
		SchemaID: int(schemaID), Announces: flags&announces != 0, Delivered: int64(place >> 1), Done: place&1 == 1,
	}
	rest := step[fixed+n:]
	for i, ref := range []*SnapshotRef{&c.From, &c.To, &c.SchemaFrom} {
		if flags&(hasFrom<<i) == 0 {
			continue
		}
		if *ref, rest = decodeRef(rest, flags&hasLocators != 0); !ref.Valid {
			return c, false
		}
	}
	if flags&schemaFromIsTo != 0 {
		c.SchemaFrom = c.To
	}
	if flags&hasCommitTime != 0 {
		c.CommitMillis, n = binary.Varint(rest)
		rest = rest[max(n, 0):]
	}
	if _, n = binary.Uvarint(rest); flags&hasWithheld != 0 && n > 0 {
		c.Withheld = FieldSetOf(unpackIDs(rest[n:])...)
	}
	return c, true
}

func decodeRef(data []byte, located bool) (ref SnapshotRef, rest []byte) {
	if len(data) < 8 {
		return SnapshotRef{}, nil
	}
	ref, rest = SnapshotRef{ID: int64(binary.LittleEndian.Uint64(data)), Valid: true}, data[8:]
	if !located {
		return ref, rest
	}
	length, n := binary.Uvarint(rest)
	if n <= 0 || length > uint64(len(rest)-n) {
		return SnapshotRef{}, nil
	}
	end := n + int(length)
	ref.Locator = string(rest[n:end])
	return ref, rest[end:]
}
