// Package csv writes row changes as RFC 4180 text, a line for each.
//
// The columns are op, snapshot_id, every column as "before.NAME" and every
// column as "after.NAME". A null is an empty cell and an empty string is "".
// Text that a spreadsheet would run as a formula gets an apostrophe in front,
// and so does text that starts with one: dropping it gives the value back.
package csv

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/internal/parallel"
	"github.com/feedd/feedd/internal/encoding/values"
)

// File writes the rows of one schema. Its output should be buffered.
type File struct {
	out     io.Writer
	columns []column
	shares  parallel.Shares
	// absent is the cells of an image that a row does not have.
	absent string
}

type column struct {
	name string
	text values.Appender
	// A number's minus sign is no formula, and only free text can hold a separator.
	number, free bool
}

// NewFile writes the header.
func NewFile(out io.Writer, schema *change.Schema) (*File, error) {
	f := &File{out: out, absent: strings.Repeat(",", len(schema.Fields))}
	for _, field := range schema.Fields {
		kind := field.Type.Kind
		number := kind == change.Int || kind == change.Long || kind == change.Float || kind == change.Double || kind == change.Decimal
		free := kind == change.String || kind == change.Variant || field.Type.IsNested()
		f.columns = append(f.columns, column{field.Name, values.Text(field.Type), number, free})
	}
	header := []byte("op,snapshot_id")
	for _, prefix := range []string{"before.", "after."} {
		for _, column := range f.columns {
			header = finishCell(values.AppendValid(append(header, ","+prefix...), column.name), len(header)+1, true)
		}
	}
	_, err := out.Write(append(header, '\n'))
	return f, err
}

// Write adds a line for each row.
func (f *File) Write(step *change.Step, batch change.Batch) error {
	snapshot := step.To().String()
	pieces, err := f.shares.Encode(0, batch.Len(), func(_ int, dst []byte, from, to int) ([]byte, error) {
		for row := from; row < to; row++ {
			before, after := values.Images(batch, row)
			line, err := f.appendImage(append(append(append(dst, batch.Ops[row].String()...), ','), snapshot...), before, row)
			if err == nil {
				line, err = f.appendImage(line, after, row)
			}
			if err != nil {
				return dst, fmt.Errorf("table %s, snapshot %s: %w", step.Table, snapshot, err)
			}
			dst = append(line, '\n')
		}
		return dst, nil
	})
	for _, lines := range pieces {
		if _, err := f.out.Write(lines); err != nil {
			return err
		}
	}
	return err
}

func (f *File) appendImage(dst []byte, image arrow.RecordBatch, row int) (_ []byte, err error) {
	if image == nil {
		return append(dst, f.absent...), nil
	}
	for i, data := range image.Columns() {
		if dst = append(dst, ','); values.IsNull(data, row) {
			continue
		}
		if texts, ok := data.(*array.String); ok {
			if text := texts.Value(row); isPlain(text) {
				dst = append(dst, text...)
				continue
			}
		}
		column, start := &f.columns[i], len(dst)
		if dst, err = column.text(dst, data, row); err != nil {
			return dst, fmt.Errorf("column %q: %w", column.name, err)
		}
		if !column.number {
			dst = finishCell(dst, start, column.free)
		}
	}
	return dst, nil
}

// Flush has nothing to do, since the file holds nothing back.
func (*File) Flush() error { return nil }

// Close has nothing to add.
func (*File) Close() error { return nil }

// separators has the semicolon and the tab too, at which spreadsheets also split.
var separators = [256]bool{',': true, '"': true, '\r': true, '\n': true, ';': true, '\t': true}

// finishCell quotes and guards the text from start on, if it needs that.
func finishCell(line []byte, start int, free bool) []byte {
	text := line[start:]
	guarded := len(text) > 0 && needsGuard(text)
	// Some readers trim spaces.
	if !guarded && len(text) > 0 && (!free || text[0] != ' ' && text[len(text)-1] != ' ' && !hasSeparator(text)) {
		return line
	}
	// The quoted cell is built after the text, and then moved over it.
	end := len(line)
	if line = append(line, '"'); guarded {
		line = append(line, '\'')
	}
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		line, text = append(append(line, text[:quote+1]...), '"'), text[quote+1:]
	}
	line = append(append(line, text...), '"')
	return append(line[:start], line[end:]...)
}

func hasSeparator(text []byte) bool {
	for _, b := range text {
		if separators[b] {
			return true
		}
	}
	return false
}

const formulaStarts = "=+-@＝＋－＠"

// plainStarts has the first bytes that show at once that a text is no formula.
var plainStarts = func() (plain [256]bool) {
	for b := '!'; b <= '~'; b++ {
		plain[b] = !strings.ContainsRune("'"+formulaStarts, b)
	}
	return plain
}()

// isPlain finds most of the strings that stand in a cell as they are, in one pass.
func isPlain(text string) bool {
	return text != "" && plainStarts[text[0]] && text[len(text)-1] != ' ' && values.PlainBytes(text, ',', ';') == len(text)
}

func needsGuard(text []byte) bool { return !plainStarts[text[0]] && looksLikeFormula(text) }

func looksLikeFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, unicode.IsSpace))
	return text[0] == '\'' || text[0] < ' ' || strings.ContainsRune(formulaStarts, first)
}
